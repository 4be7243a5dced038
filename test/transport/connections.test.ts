import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { expect, onTestFinished, test, vi } from 'vitest';
import { HttpConnection, IdleConnections } from '../../src/transport/connections.ts';
import { listen } from '../support/site.ts';

test.each([
  [3900, 'handed out', true],
  [4100, 'closed instead', false],
])('a connection that has been idle for %i ms is %s', async (idleMs, _fate, isHandedOut) => {
  const { port, origin } = await listen(createServer());
  const socket = connect(port, '127.0.0.1');
  await once(socket, 'connect');
  const connection = new HttpConnection(origin, 'key', { socket, roundTripMs: 0 }, { socket, count() {} });
  onTestFinished(() => connection.close());
  connection.requests = 1;

  // Only the date moves, as when the thread has been too busy to run its timers.
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => void vi.useRealTimers());
  const idle = new IdleConnections();
  idle.put(connection);
  vi.setSystemTime(Date.now() + idleMs);
  expect(idle.take('key') === connection).toBe(isHandedOut);
  expect(socket.destroyed).toBe(!isHandedOut);
});
