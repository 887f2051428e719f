// The page's half of pausing a browser action. See action-server.ts.
import { bus } from '../clock/bus.js'
import { whenDone } from '../platform/outcome.js'
import { Patches } from '../platform/patch.js'
import { ACTION_CHANNEL, type ActionAnswer, actionKey, type ActionQuestion } from '../protocol.js'
import { noteStarted } from '../sources/started.js'
import { Object, Reflect } from '../text/builtins.js'
import { connectionOf, type PageApi } from './page.js'

/** Called as an action starts. The function returned says in how many ms to ask again, or 0 if time is up. */
export type StartAction = () => (timeout: number) => number

export function pauseBrowserActions(page: PageApi, start: StartAction): void {
  const { runner, session, hot } = connectionOf(page)
  const pending = new Set<{ key: string; timeLeft: ReturnType<StartAction> }>()

  new Patches().method(Object(Reflect.get(runner, 'commands')) as object, 'triggerCommand', function (original, args) {
    const [command, given = []] = args as [string, unknown[]?]
    const action = { key: actionKey(command, given), timeLeft: start() }
    pending.add(action)
    const forget = noteStarted(() => ({ is: 'action', name: command }))
    const endWait = bus.ledger.beginWait('command')
    return whenDone(
      () => original.apply(this, args),
      () => {
        pending.delete(action)
        forget()
        endWait()
      },
    )
  })

  hot.on(ACTION_CHANNEL, (question: ActionQuestion) => {
    if (question.session !== session) return
    const action = [...pending].find(({ key }) => key === question.action)
    hot.send(ACTION_CHANNEL, { id: question.id, left: action?.timeLeft(question.timeout) ?? 0 } satisfies ActionAnswer)
  })
}
