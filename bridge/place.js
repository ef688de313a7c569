// Where this file is now. A project's bridge moves, or is copied, with its folder.
import { realpathSync } from "node:fs"
import { fileURLToPath } from "node:url"

/** The installed path holds for as long as it leads here, since it may be a link. */
function currentPath() {
  let here = INSTALL.path
  try {
    here = fileURLToPath(import.meta.url)
    return realpathSync(INSTALL.path) === realpathSync(here) ? INSTALL.path : here
  } catch {
    return here
  }
}

INSTALL.path = currentPath()
