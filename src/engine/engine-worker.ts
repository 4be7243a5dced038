import { constants, getPriority, setPriority } from 'node:os';
import { basename } from 'node:path';
import type { EngineCall, ThreadEvent } from '../protocol/engine-thread.ts';
import { Secrets } from '../settings/secrets.ts';
import { limitHeapGrowth } from '../system/process.ts';
import { answerCalls } from '../system/threads.ts';
import { Watches } from './watch/watches.ts';
import { listCollections } from './workspace/collection-list.ts';
import { type Session, Workspace } from './workspace/workspace.ts';

// On Linux this is for this thread and those that it starts, so that the window comes first on a busy machine.
if (process.platform === 'linux') setPriority(Math.max(getPriority(), constants.priority.PRIORITY_BELOW_NORMAL));

limitHeapGrowth();
const secrets = new Secrets();
const workspace = new Workspace({ secrets }, (dir, values) => send({ type: 'secrets', dir, values }));
const watches = new Watches(workspace, { skipsMoved: true })
  .on('kept', (dirs) => send({ type: 'watches', dirs }))
  .on('notice', (dir, notice) => send({ type: 'notice', dir, notice }));
/** One for each window. */
const sessions = new Map<number, Session>();

function sessionOf(id: number): Session {
  const session =
    sessions.get(id) ?? workspace.session().on('message', (event) => send({ type: 'event', session: id, event }));
  sessions.set(id, session);
  return session;
}

const send: (event: ThreadEvent) => void = answerCalls(async (call: EngineCall) => {
  switch (call.type) {
    case 'request':
      if (call.cookieKey !== undefined) secrets.cookieKey = call.cookieKey;
      return sessionOf(call.session).handle(call.request);
    case 'leave':
      return sessionOf(call.session).leave();
    case 'end':
      await sessions.get(call.session)?.end();
      return sessions.delete(call.session);
    case 'list':
      return listCollections(call.recent);
    case 'watch':
      if (call.cookieKey !== undefined) secrets.cookieKey = call.cookieKey;
      return watches.add(...call.dirs);
    case 'close':
      await watches.close();
      return workspace.close();
  }
});

let reported = '';
workspace.on('message', () => {
  const runs = workspace.crawls().map(({ run }) => run);
  const active = runs.filter(({ state, pauseReason }) => state !== 'paused' || pauseReason !== null).length;
  if (reported !== `${runs.length} ${active}`) send({ type: 'crawls', running: runs.length, active });
  reported = `${runs.length} ${active}`;
});

function tellIfUnseen(dir: string, title: string, text: string): void {
  // A watch has its own alerts, and a run without a change is no news.
  if (watches.keeps(dir)) return;
  if (![...sessions.values()].some(({ collection }) => collection.dir === dir)) send({ type: 'news', title, text });
}
workspace.on('runEnded', ({ dir, reason, failure }) => {
  if (reason !== 'stopped')
    tellIfUnseen(
      dir,
      `${basename(dir)} has ${failure ? 'failed' : 'finished'}`,
      failure ?? 'It is on the start screen.',
    );
});
workspace.on('targetParked', ({ dir, target, reason }) => tellIfUnseen(dir, `${basename(dir)}: ${target}`, reason));
