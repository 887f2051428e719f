// The dependencies that cases/imports and cases/assertions load, as files for a project.
const inPackage = (name, type, files) =>
  Object.entries({ 'package.json': JSON.stringify({ name, type, main: 'index.js' }), ...files }).map(([file, text]) => [
    `node_modules/${name}/${file}`,
    text,
  ])
const esm = (name, source, files) => inPackage(name, 'module', { 'index.js': source, ...files })
const cjs = (name, source, files) => inPackage(name, 'commonjs', { 'index.js': source, ...files })
const SLOW = 'spin(600)'
const parts = Array.from({ length: 30 }, (_, index) => `part-${index}.js`)

export const PACKAGES = Object.fromEntries([
  ...esm(
    '@scope/many-modules',
    parts.map((part) => `import './${part}'`).join('\n'),
    Object.fromEntries(parts.map((part) => [part, 'spin(20)'])),
  ),
  ...cjs('slow-cjs', SLOW, { 'other.js': SLOW }),
  ...cjs(
    'host',
    `module.exports = { requirePlugin: () => require('./a.js'), importPlugin: () => import(require('url').pathToFileURL(require.resolve('plugin')).href), work: () => ${SLOW} }`,
    { 'a.js': SLOW },
  ),
  ...esm('plugin', SLOW),
  ...cjs('loads-own', "require('../../config.cjs')"),
  ...esm('sleeps', 'await new Promise((resolve) => setTimeout(resolve, 600))'),
  ...esm('naps', 'await new Promise((resolve) => setTimeout(resolve, 250))'),
  ...cjs('blocks', 'Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600)'),
  ...cjs('spawns', "require('child_process').execFileSync(process.execPath, ['-e', 'setTimeout(() => {}, 600)'])"),
  ...esm('tiny', 'export {}'),
  ...esm('unseen', 'export {}'),
  ...cjs('lazy', "exports.load = () => import('unseen')"),
  ...esm('many-turns', 'for (let turn = 0; turn < 5000; turn++) await (turn % 100 ? null : new Promise(setImmediate))'),
  ...cjs('reloaded', 'spin(200)'),
  ...esm('reimported', 'spin(200)'),
  ['node_modules/.temporary/config.cjs', SLOW],
  ['own.cjs', SLOW],
  ['config.cjs', SLOW],
  ['linked/package.json', '{ "type": "module", "main": "index.js" }'],
  ['linked/index.js', SLOW],
])

export const LIBRARY = {
  'node_modules/some-library/package.json': '{ "name": "some-library", "type": "module", "exports": "./index.js" }',
  'node_modules/some-library/index.js':
    "import { compile } from 'vitest-compile-clock/core'\nexport const build = () => compile('library', () => {})",
}
