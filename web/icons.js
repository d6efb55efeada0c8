// Draws the icons in static/icons from static/logo.svg. Run `npm run icons -- /path/to/chromium`, and commit the result.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { chromium } from "playwright-core";

const folder = new URL("static/icons/", import.meta.url);
const logo = readFileSync(new URL("static/logo.svg", import.meta.url), "utf8");
const tile = /<rect width="32" height="32" rx="8"/;

/** @type {[name: string, size: number, svg: string][]} */
const pictures = [
  ["192", 192, logo],
  ["512", 512, logo],
  // A phone cuts its own shape from this one, so the colour runs to the edge.
  ["full", 512, logo.replace("0 0 32 32", "-4 -4 40 40").replace(tile, '<rect x="-4" y="-4" width="40" height="40"')],
  // Android's status bar uses only an icon's outline.
  ["outline", 96, logo.replace("0 0 32 32", "3 3 26 26").replace(tile, "<rect")],
];

mkdirSync(folder, { recursive: true });
writeFileSync(new URL("waiting.svg", folder), logo.replace("</svg>", '<circle cx="24" cy="8" r="7" fill="#1a73e8" stroke="#fff" stroke-width="2"/></svg>'));
const browser = await chromium.launch({ executablePath: process.argv[2] });
for (const [name, size, svg] of pictures) {
  const page = await browser.newPage({ viewport: { width: size, height: size } });
  await page.setContent(`<body style="margin: 0; display: grid">${svg}`);
  writeFileSync(new URL(`${name}.png`, folder), await page.screenshot({ omitBackground: true }));
}
await browser.close();
