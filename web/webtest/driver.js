// Drives Chromium for a Go test. Each line of input is a request, and is answered by one line of output.
import { createInterface } from "node:readline";
import { chromium } from "playwright-core";

const [executablePath, origin] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"] });
/** @type {import("playwright-core").Page[]} */
const pages = [];
/** What went wrong in any page since the last answer. @type {string[]} */
const faults = [];

/** Opens a page in a profile of its own. */
async function open() {
  const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, locale: "en-GB", timezoneId: "UTC", reducedMotion: "reduce" });
  context.setDefaultTimeout(30_000);
  context.on("weberror", (thrown) => faults.push(`uncaught: ${thrown.error().stack}`));
  context.on("request", (request) => {
    if (/^http/.test(request.url()) && new URL(request.url()).origin !== origin) faults.push(`a request left the gateway: ${request.url()}`);
  });
  context.on("console", (message) => { // a breach of the content security policy is reported here too
    const gatewayDown = message.text().startsWith("WebSocket connection to");
    if (message.type() === "error" && !gatewayDown) faults.push(`console: ${message.text()} (${message.location().url})`);
  });
  return pages.push(await context.newPage()) - 1;
}

const AsyncFunction = /** @type {FunctionConstructor} */ (open.constructor);

for await (const line of createInterface({ input: process.stdin })) {
  const { page, script, args } = JSON.parse(line);
  const answer = await (script ? AsyncFunction("page", "args", script)(pages[page], args) : open()).then(
    (/** @type {unknown} */ value) => ({ value }),
    async (/** @type {Error} */ error) => {
      const shown = await pages[page]?.locator("body").innerText({ timeout: 2000 }).catch(() => "");
      return { error: `${error.message}\nThe page shows:\n${shown?.slice(-1500)}` };
    },
  );
  console.log(JSON.stringify({ ...answer, faults: faults.splice(0) }));
}
await browser.close();
