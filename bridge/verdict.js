// Whether OpenCode takes an error for an overflow. Its hooks tell that only once the turn has failed, which is too late
// for a subagent, so this borrows the function that OpenCode itself decides with. That is not a public interface.
import { readFileSync } from "node:fs"

const OVERFLOW = "context-overflow"
const BUNDLED = /^(\/\$bunfs|B:.~BUN).*\.js$/

/** @typedef {(failure: { message: string, rawBody?: string, status?: number }) => any} Classifier */
/** @type {Promise<Classifier | undefined> | undefined} */
let classifier

/** @returns {Promise<Classifier | undefined>} */
async function findClassifier() {
  const telltale = `classification:"${OVERFLOW}"`
  const loaded = Object.keys(/** @type {any} */ (import.meta).require.cache)
  const file = loaded.find((path) => BUNDLED.test(path) && readFileSync(path).includes(telltale))
  const found = file && Object.values(await import(file)).find((value) => typeof value === "function" && `${value}`.includes(telltale))
  const verdict = (/** @type {string} */ message) => found({ message, status: 400 }).classification
  return found && verdict("prompt is too long") === OVERFLOW && verdict("bad request") !== OVERFLOW ? found : undefined
}

/** Undefined where this OpenCode cannot be asked. @param {string} message  @param {string} body  @param {number} status */
export async function isOverflow(message, body, status) {
  const classify = await (classifier ??= findClassifier().catch(() => undefined))
  return classify && classify({ message, rawBody: body, status: status || undefined }).classification === OVERFLOW
}
