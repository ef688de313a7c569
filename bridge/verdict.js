// Whether OpenCode takes an error for an overflow. Its hooks tell that only once the turn has failed, which is too late
// for a subagent, so this borrows the function that OpenCode itself decides with. That is not a public interface.
import { readFileSync } from "node:fs"

const BUNDLED = /^(\/\$bunfs|B:.~BUN).*\.js$/

/** @typedef {(message: string, body: string, status: number) => boolean} Classifier */
/** For each version: words that only that function has, and how to call it. @type {Record<number, [string, (found: any) => Classifier]>} */
const BORROWED = {
  1: ["\\(no body\\)", (found) => (message, body, status) => found(message || `${status} (no body)`) || found(body) || status === 413],
  2: [
    'classification:"context-overflow"',
    (found) => (message, rawBody, status) => found({ message, rawBody, status: status || undefined }).classification === "context-overflow",
  ],
}

/** @type {Promise<Classifier | undefined> | undefined} */
let classifier

/** @param {number} major */
async function findClassifier(major) {
  const [telltale, wrap] = BORROWED[major]
  const loaded = Object.keys(/** @type {any} */ (import.meta).require.cache)
  const file = loaded.find((path) => BUNDLED.test(path) && readFileSync(path).includes(telltale))
  const found = file && Object.values(await import(file)).find((value) => typeof value === "function" && `${value}`.includes(telltale))
  const classify = wrap(found)
  return found && classify("prompt is too long", "", 400) && !classify("bad request", "", 400) ? classify : undefined
}

/** Undefined where this OpenCode cannot be asked. @param {number} major  @param {string} message  @param {string} body  @param {number} status */
export async function isOverflow(major, message, body, status) {
  const classify = await (classifier ??= findClassifier(major).catch(() => undefined))
  return classify?.(message, body, status)
}
