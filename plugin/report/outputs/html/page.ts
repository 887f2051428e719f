// One file that opens offline.
import { toJson } from '../write.js'
import type { PageData } from './data.js'
import { STYLE } from './style.js'

/** `script` is the bundle of app/main.ts. */
export function formatHtml(data: PageData, script: string): string {
  // With no < in it, no text can end the script.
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
