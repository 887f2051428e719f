export const STYLE = `
:root {
  color-scheme: light dark;
  --text: #1c1c22; --page: #fff; --quiet: #5c5c68; --line: #dcdce2; --bad: #b3261e; --good: #1a7335;
  --compile: #a23bb8; --run: #0b7285; --wait: #8f5c0f;
}
@media (prefers-color-scheme: dark) {
  :root {
    --text: #e8e8ee; --page: #17171c; --quiet: #a4a4b0; --line: #363640; --bad: #ff8a80; --good: #7fd896;
    --compile: #dc94ec; --run: #5cc8dc; --wait: #ecc06c;
  }
}
body { margin: 0; color: var(--text); background: var(--page); font: 14px/1.45 system-ui, sans-serif }
main { max-width: 76rem; margin: auto; padding: 1rem 1rem 3rem; overflow-wrap: anywhere }
h1 { font-size: 1.4rem } h1 span { font-weight: 400 } h2 { margin: 2rem 0 .4rem; font-size: 1.15rem }
a { color: var(--run) } p { margin: .3rem 0 }
button, input { font: inherit } button, summary { cursor: pointer }
:focus-visible { outline: 2px solid var(--text); outline-offset: 2px }
pre { max-height: 24rem; overflow: auto; white-space: pre-wrap; padding: .5rem; border: 1px solid var(--line) }
.quiet { color: var(--quiet) } .bad { color: var(--bad); font-weight: 600 } .warning { color: var(--wait) }
.tools { display: flex; flex-wrap: wrap; gap: .3rem 1rem; align-items: baseline; margin-top: .6rem }
.more { margin-top: .6rem }

.verdict { --tone: var(--good); margin: 1rem 0; padding: .5rem 1rem; border: 1px solid var(--line); border-left: 5px solid var(--tone) }
.verdict.failed { --tone: var(--bad) } .result { font-size: 1.15rem } .result strong { color: var(--tone) }

table { width: 100%; border-collapse: collapse }
th, td { padding: .3rem .5rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top }
th { white-space: nowrap } td.name { min-width: 9rem } td.text { overflow-wrap: break-word }
th button { padding: 0; border: 0; color: inherit; background: none } th > *::first-letter { text-transform: uppercase }
[aria-sort=descending] button::after { content: ' ↓' } [aria-sort=ascending] button::after { content: ' ↑' }
.figure { width: 1%; text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
.more-text { white-space: pre-wrap; overflow-wrap: anywhere } .figure .more-text { white-space: nowrap }
td.name:has(details[open]) { width: 60% } #timelines td.name { width: 100% }

.compile { background: var(--compile) } .run { background: var(--run) } .wait { background: var(--wait) }
.hooks { background: var(--line) } .failed-bar { background: var(--bad) }
.step-bar { box-shadow: inset 0 0 0 1.5px var(--compile) } .whole { white-space: nowrap }
.bars span, .lane span[role], .key span { forced-color-adjust: none }
.recompile-bar { background: repeating-linear-gradient(135deg, var(--compile) 0 3px, var(--wait) 3px 6px) }
.key { margin-right: 1rem; white-space: nowrap; display: inline-block } .key span { display: inline-block; width: .8em; height: .8em; margin-right: .35em }
.bars { display: flex; width: 9rem; height: .8rem; margin-top: .25rem }

.line { display: grid; grid-template-columns: 2fr 3fr; gap: 0 1rem; align-items: center; padding: .15rem 0 }
.inner { padding-left: 1.2rem } .lane { position: relative; height: .8rem; border-bottom: 1px dotted var(--line) }
.lane span { position: absolute; height: 100%; min-width: 2px; scroll-margin-top: 5rem }
.axis { position: sticky; top: 0; z-index: 1; background: var(--page) } .axis .lane { height: 1.3rem }
.axis .lane span { padding-left: .2rem; border-left: 1px solid var(--quiet); white-space: nowrap; font-size: 12px }

/* On a narrow screen each row is a card, whose figures carry their columns' names. */
@media (max-width: 1100px) {
  table, thead, tbody { display: block }
  tr { display: flex; flex-wrap: wrap; gap: .1rem 1rem; padding: .4rem 0; border-bottom: 1px solid var(--line) }
  th, td, .figure { width: auto; padding: 0; border: 0; text-align: left }
  td.name, td.name:has(details[open]), td:has(.bars) { width: 100% } td:first-child { font-weight: 600 }
  td:empty { display: none } td details > :not(summary) { font-weight: 400 }
  td:not(:first-child, :has(.bars))::before { content: attr(data-name) ' '; color: var(--quiet); font-weight: 400 }
  .bars { width: 100% } .line { grid-template-columns: 1fr }
}`
