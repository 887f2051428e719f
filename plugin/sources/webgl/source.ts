import { LazyPart } from '../../platform/lazy.js'
import { Patches, prototypeOf, type Undo } from '../../platform/patch.js'
import type { Eager } from '../../protocol.js'
import type { SourceContext } from '../source.js'

export const webGlHooks: LazyPart<{ hookWebGl(prototype: never, eager: Eager): Undo }> = new LazyPart(
  'webgl',
  () => import('./webgl.js'),
)

/** The hooks load only in a realm that has WebGL. */
export function watchWebGl({ eager }: SourceContext): Undo {
  return new Patches().allOrNone((all) => {
    for (const name of ['WebGLRenderingContext', 'WebGL2RenderingContext']) {
      const prototype = prototypeOf(globalThis, name)
      if (prototype) all.add(webGlHooks.get().hookWebGl(prototype as never, eager))
    }
  }).undo
}
