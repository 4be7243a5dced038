import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { readRecipeFile, writeRecipeFile } from '../analysis/extract/recipe-file.ts';
import type { Engine } from '../engine/engine.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { remoteSchemas } from '../protocol/remote.ts';
import { dispatch, type Handlers, type Input, type RawRequest } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { checkConfig } from '../settings/check-config.ts';
import { parseConfig, writeConfigFile } from '../settings/config-file.ts';
import { splitSecrets } from '../settings/secrets.ts';
import { decodeTextFile, readUserFile } from '../settings/text-file.ts';
import { restrictPaths } from './restrict-paths.ts';
import type { ServedFolder } from './served-folder.ts';
import type { Transfers } from './transfers.ts';

export interface ServerContext {
  engine: Engine;
  folder: ServedFolder;
  /** The open run's. */
  config: Config;
}

function remoteHandlers({ folder }: ServerContext, transfers: Transfers): Handlers<typeof remoteSchemas> {
  const reading = async <Read>(transfer: string, read: (path: string) => Promise<Read>): Promise<Read> => {
    const path = transfers.pathOf(transfer);
    try {
      return await read(path);
    } catch (error) {
      throw new UsageError(`${basename(path)}: ${messageOf(error).replace(`${path}: `, '')}`);
    } finally {
      await transfers.remove([transfer]);
    }
  };
  return {
    home: () => ({ recent: folder.list() }),
    suggestFolder: ({ name }) => folder.suggest(name),
    decodeFile: ({ bytes }) => decodeTextFile(bytes),
    newTransfer: ({ name }) => transfers.create(name),
    hasTransfer: ({ transfer }) => existsSync(transfers.pathOf(transfer)),
    readConfig: ({ transfer }) => reading(transfer, async (path) => parseConfig(await readUserFile(path))),
    writeConfig: ({ transfer, config }) =>
      writeConfigFile(transfers.pathOf(transfer), splitSecrets(checkConfig(config)).config),
    readRecipe: ({ transfer }) => reading(transfer, readRecipeFile),
    writeRecipe: ({ transfer, recipe }) => writeRecipeFile(transfers.pathOf(transfer), recipe),
  };
}

/** Answers one client's request, by itself or through the engine. */
export async function handleRequest(
  context: ServerContext,
  transfers: Transfers,
  request: RawRequest,
): Promise<unknown> {
  if (Object.hasOwn(remoteSchemas, request.name))
    return dispatch(remoteSchemas, remoteHandlers(context, transfers), request);
  const restricted = await restrictPaths(request, context.folder, transfers, context.config);
  const job = request.name === 'runJob' ? (request.input as Input<'runJob'>).job : null;
  return context.engine.handle(restricted).finally(() => job?.type === 'import' && transfers.remove(job.paths));
}
