// The page's half of pausing a browser action. See action-server.ts. Every action of a page goes through the private
// `CommandsManager.triggerCommand` of @vitest/browser's tester.
import type { Activity } from '../../sources/activity/activity.js'
import { whenDone } from '../../util/outcome.js'
import { Patches } from '../../util/patch.js'
import type { HostChannel } from './channel-page.js'
import { actionKey, actionName } from './channel.js'

/** Called as an action starts. The function returned says in how many ms to ask again, or 0 if time is up. */
export type StartAction = () => (timeout: number) => number

export function pauseBrowserActions(host: HostChannel, activity: Activity, start: StartAction): void {
  const pending = new Set<{ key: string; timeLeft: ReturnType<StartAction> }>()

  new Patches().method('commands', host.runner.commands, 'triggerCommand', function (proceed, args) {
    const [command, given = [], origin] = args as [string, unknown[]?, Error?]
    const action = { key: actionKey(command, given), timeLeft: start() }
    pending.add(action)
    const name = actionName(command)
    // Vitest sends an action after an await, so only the error that it made in the user's call has the user's line.
    const forget = activity.noteStarted(
      () => ({ is: 'action', name: name ?? command }),
      origin && activity.siteOf(origin),
    )
    const endWait = activity.beginWait(name ? 'action' : 'command')
    return whenDone(proceed, () => {
      pending.delete(action)
      forget()
      endWait()
    })
  })

  host.on('actionDue', ({ id, action, timeout }) => {
    const left = [...pending].find(({ key }) => key === action)?.timeLeft(timeout) ?? 0
    host.tell('actionTimeLeft', { id, left })
  })
}
