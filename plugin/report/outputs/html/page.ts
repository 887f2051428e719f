// One file that opens offline.
import { formatMs } from '../../../text/format.js'
import type { Findings } from '../../analysis.js'
import type { Report } from '../../model.js'
import { toJson } from '../write.js'
import { pageDataOf } from './data.js'
import { renderPage } from './script.js'

const STYLE = `
:root { color-scheme: light dark; --text: #1c1c22; --page: #fff; --quiet: #5c5c68; --line: #dcdce2; --failed: #b3261e;
  --compile: #a23bb8; --run: #0b7285; --wait: #b7791f }
@media (prefers-color-scheme: dark) { :root { --text: #e8e8ee; --page: #17171c; --quiet: #a4a4b0; --line: #363640;
  --failed: #ff8a80; --compile: #dc94ec; --run: #5cc8dc; --wait: #ecc06c } }
body { margin: 0; color: var(--text); background: var(--page); font: 14px/1.45 system-ui, sans-serif }
main { max-width: 76rem; margin: auto; padding: 1rem 1.5rem 3rem }
a { color: var(--run) } p { margin: .3rem 0 } h2 { margin: 2rem 0 .4rem }
table { width: 100%; border-collapse: collapse }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top }
td { overflow-wrap: anywhere } th, .state { white-space: nowrap }
.figure { width: 1%; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
button, input { font: inherit } button, summary { cursor: pointer }
th button { padding: 0; border: 0; color: inherit; background: none }
[aria-sort=descending] button::after { content: ' ↓' } [aria-sort=ascending] button::after { content: ' ↑' }
:focus-visible { outline: 2px solid var(--run); outline-offset: 2px }
pre { max-height: 24rem; overflow: auto; white-space: pre-wrap; padding: .5rem; border: 1px solid var(--line) }
.quiet, .skipped { color: var(--quiet) } .failed { color: var(--failed); font-weight: 600 } .more { margin-top: .6rem }
.tools { display: flex; gap: 1rem; align-items: baseline }
.compile { background: var(--compile) } .run { background: var(--run) } .wait { background: var(--wait) }
.key { margin-right: 1rem } .key span { display: inline-block; width: .8em; height: .8em; margin-right: .35em }
.bars { display: flex; width: min(14rem, 20vw); height: .8rem; margin-top: .25rem }
.track { display: grid; grid-template-columns: 4.5rem 1fr; margin-top: .25rem } .lane { position: relative; height: 1.3rem }
.lane span { position: absolute; height: 100%; min-width: 1px; overflow: hidden; white-space: nowrap; text-indent: .3rem;
  font-size: 12px; line-height: 1.3rem; color: var(--page); box-shadow: -1px 0 var(--page) }
.axis { display: flex; justify-content: space-between; margin-left: 4.5rem }`

export function formatHtml(report: Report, findings: Findings): string {
  // With no < in it, no text can end the script.
  const data = toJson(pageDataOf(report, findings)).replaceAll('<', '\\u003c')
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>Compile clock</title>
<style>${STYLE}</style>
<main><h1>Compile clock</h1><noscript>This report needs JavaScript.</noscript></main>
<script type="application/json">${data}</script>
<script>(${renderPage.toString()})(JSON.parse(document.scripts[0].text), ${formatMs.toString()})</script>
</html>
`
}
