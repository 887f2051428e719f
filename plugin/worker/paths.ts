/** A path as reports show it, the same on every machine. A page has no `node:path`. What is no path stays as it is. */
export function relativePath(root: string, path: string): string {
  const [from, to] = [root.replace(/\/$/, '').split('/'), path.split(/[\\/]/)]
  if (from[0] !== to[0]) return path
  const common = from.findIndex((part, index) => part !== to[index])
  return (common < 0 ? to.slice(from.length) : [...from.slice(common).fill('..'), ...to.slice(common)]).join('/')
}
