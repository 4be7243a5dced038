// A worker's settings and queue are its fleet's, so that is where the edits go that it is sent.
import { EventEmitter } from 'node:events';
import { UsageError } from '../../protocol/errors.ts';
import { commandSchemas, dispatch, type Handlers, type RawRequest } from '../../protocol/requests.ts';
import type { Config } from '../../protocol/settings.ts';
import type { Secrets } from '../../settings/secrets.ts';
import { runHandlers } from '../run-handlers.ts';
import { FleetMonitor } from './monitor.ts';
import { OWN_KEYS } from './own-settings.ts';

/** `config` is the worker's, with its own settings. */
export async function editThroughWorker(
  request: RawRequest,
  name: string,
  config: Config,
  secrets: Secrets,
): Promise<unknown> {
  const patch = request.name === 'edit' ? commandSchemas.edit.input.safeParse(request.input).data?.patch : undefined;
  const ownKey = patch?.map(({ path }) => String(path[0])).find((key) => OWN_KEYS.has(key));
  if (ownKey)
    throw new UsageError(`Nothing was changed: ${ownKey} is a worker's own. Stop it, and resume it with the flag.`);
  const fleet = await FleetMonitor.open(config.redis ?? '', name, secrets, new EventEmitter());
  try {
    const handlers = runHandlers(() => fleet);
    return await dispatch(commandSchemas, handlers as Handlers<typeof commandSchemas>, request);
  } finally {
    await fleet.close();
  }
}
