// Builds the HTML report as one file that opens offline. The file holds the data from data.ts as JSON, the styles from
// style.ts, and the script from app/, which draws the page in the reader's browser.
import { toJson } from '../write.js'
import type { PageData } from './data.js'
import { STYLE } from './style.js'

/** `script` is the bundle of app/main.ts. */
export function formatHtml(data: PageData, script: string): string {
  // Every < is escaped, so that no text in the data can end the script element.
  const json = toJson(data).replaceAll('<', '\\u003c')
  const title = data.title.replace(/[<&]/g, (char) => `&#${char.charCodeAt(0)};`)
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>${data.hasFailed ? 'Failed' : 'Passed'}: ${title} · compile clock</title>
<style>${STYLE}</style>
<main><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json">${json}</script>
<script type="module">${script}</script>
</html>
`
}
