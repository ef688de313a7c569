// The plugin. Each version of OpenCode finds its own entry here.
import { server } from "./opencode1/hooks.js"
import { setup } from "./opencode2/hooks.js"

export default { id: "foldline", server, setup }
