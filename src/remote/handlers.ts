import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import { readRecipeFile, writeRecipeFile } from '../analysis/extract/recipe-file.ts';
import { listCollections } from '../engine/workspace/collection-list.ts';
import type { Session } from '../engine/workspace/workspace.ts';
import type { Job } from '../protocol/analysis.ts';
import { messageOf, UsageError } from '../protocol/errors.ts';
import { applyPatch, isRecord, type Patch, valueAt } from '../protocol/patch.ts';
import { remoteSchemas } from '../protocol/remote.ts';
import {
  dispatch,
  type Handlers,
  type Input,
  type RawRequest,
  type RequestName,
  requestSchemas,
} from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { checkConfig } from '../settings/check-config.ts';
import { parseConfig, writeConfigFile } from '../settings/config-file.ts';
import { secretNamesIn, splitSecrets } from '../settings/secrets.ts';
import { decodeTextFile, readUserFile } from '../settings/text-file.ts';
import { isServedVariable } from './access.ts';
import type { ServedFolder } from './served-folder.ts';
import type { Transfers } from './transfers.ts';
import { isUploadedCookies, keepUploadedCookies } from './uploaded-cookies.ts';

export interface ServerContext {
  session: Session;
  folder: ServedFolder;
}

function remoteHandlers({ folder, session }: ServerContext, transfers: Transfers): Handlers<typeof remoteSchemas> {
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
    home: async () => ({ recent: await listCollections(folder.dirs().map((dir) => ({ dir }))) }),
    leave: () => session.leave(),
    suggestFolder: ({ name }) => folder.suggest(name),
    decodeFile: ({ bytes }) => decodeTextFile(bytes),
    newTransfer: ({ name }) => transfers.create(name),
    hasTransfer: ({ transfer }) => existsSync(transfers.pathOf(transfer)),
    readConfig: ({ transfer }) => reading(transfer, async (path) => parseConfig(await readUserFile(path))),
    writeConfig: ({ transfer, config }) =>
      writeConfigFile(transfers.pathOf(transfer), splitSecrets(checkConfig(config)).config),
    readRecipe: ({ transfer }) => reading(transfer, readRecipeFile),
    keepCookies: ({ bytes }) => keepUploadedCookies(bytes),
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
  const guards = guardsFor(context, transfers);
  if (!Object.hasOwn(guards, request.name)) throw new UsageError(`A server takes no request named "${request.name}".`);
  const input = await dispatch(requestSchemas, guards as unknown as Handlers<typeof requestSchemas>, request);
  if (context.session.collection.isAttached) requireServedSecrets(request, context.session.collection.shown.config);
  const job = request.name === 'runJob' ? (request.input as Input<'runJob'>).job : null;
  return context.session
    .handle({ name: request.name, input })
    .finally(() => job?.type === 'import' && transfers.remove(job.paths));
}

/** Another process's crawl reads its whole environment, of which a client may name only what a server's own would read. */
function requireServedSecrets({ name, input }: RawRequest, current: Config): void {
  if (!['tune', 'edit', 'configure', 'resume'].includes(name)) return;
  const inUse = secretNamesIn(current);
  const other = [...secretNamesIn(input as Config)].find((secret) => !inUse.has(secret) && !isServedVariable(secret));
  if (other)
    throw new UsageError(
      `A client cannot name the variable ${other}. Type the value, or use one that begins with ANDANTE_.`,
    );
}

// Below, every path that a client sends is checked, and replaced with the real one.

type Fields = Record<string, unknown>;
/** It lists every request, so that a new one does not compile until its paths have been considered. */
type Guards = { [Name in RequestName]: (input: Input<Name>) => Input<Name> };

const PATH_KEY = /(File|Dir|Path)s?$/;
const noPaths = <Given>(input: Given): Given => input;

/** A Redis client would also take the path of a socket. */
function overTcp(redis: string): string {
  if (/^rediss?:\/\/[^/]/i.test(redis) && !redis.slice(redis.lastIndexOf('@') + 1).includes('?')) return redis;
  throw new UsageError('Through a server, Redis is named as redis://HOST:PORT or rediss://HOST:PORT, with no query.');
}

/** `current` is the open run's config. What it names already was the operator's choice, and may stay where it is. */
function guardsFor({ folder, session }: ServerContext, transfers: Transfers): Guards {
  const current = session.collection.shown.config;
  const settings = <Given extends Fields>(given: Given, before: Fields = {}): Given => {
    const entries = Object.entries(given).map(([key, value]) => {
      if (value === null || value === undefined || value === before[key]) return [key, value];
      if (key === 'browser')
        throw new UsageError('A client cannot name a program for the server to run. Install a browser there instead.');
      if (key === 'cookiesFile' && isUploadedCookies(String(value))) return [key, value];
      if (PATH_KEY.test(key)) return [key, folder.inside(String(value))];
      return [key, key === 'redis' ? overTcp(String(value)) : value];
    });
    return Object.fromEntries(entries);
  };
  const config = (given: Fields, before: Config): Fields => {
    const checked = settings(given, before);
    if (!isRecord(given.targets)) return checked;
    const targets = Object.entries(given.targets).map(([name, own]) => [
      name,
      isRecord(own) ? settings(own, before.targets?.[name]) : own,
    ]);
    return { ...checked, targets: Object.fromEntries(targets) };
  };
  const withConfig = <Given extends { config?: Fields }>(input: Given): Given =>
    input.config ? { ...input, config: config(input.config, current) } : input;
  // Only `set` can name a file or a Redis, and it is checked as the config that holds nothing else would be.
  const change = (given: Patch[number]): Patch[number] =>
    given.op === 'set' ? { ...given, value: valueAt(config(applyPatch({}, [given]), current), given.path) } : given;
  const withDir = <Given extends { dir: string }>(input: Given): Given => ({
    ...input,
    dir: folder.collectionAt(input.dir),
  });
  const withRedis = <Given extends { redis: string }>(input: Given): Given => ({
    ...input,
    redis: overTcp(input.redis),
  });
  const source = (path: string): string => (transfers.has(path) ? transfers.pathOf(path) : folder.inside(path));
  const job = (given: Job): Job => {
    switch (given.type) {
      // Only into a transfer: a path in the served folder could be a collection's own file.
      case 'extract':
      case 'export':
      case 'exportMarkdown':
      case 'exportUrls':
      case 'exportLinks':
      case 'report':
        return { ...given, path: transfers.pathOf(given.path) };
      case 'import':
      case 'previewImport':
        return { ...given, paths: given.paths.map(source) };
      case 'prune':
      case 'reindex':
      case 'verify':
      case 'checkReplay':
        return given;
    }
  };
  return {
    start: (input) => withConfig(withDir(input)),
    // A worker takes its settings from Redis, past this check, and they could name any file.
    joinFleet() {
      throw new UsageError('A client cannot make the server a worker. Run "andante worker" on that machine.');
    },
    signIn() {
      throw new UsageError('A server opens no browser. Give a user name and a password, or a cookies file.');
    },
    finishSignIn: noPaths,
    open: withDir,
    crawlAgain: withConfig,
    resume: withConfig,
    configure: withConfig,
    edit: (input) => ({ ...input, patch: input.patch.map(change) }),
    checkConfig: withConfig,
    previewSeeds: withConfig,
    watchFleet: withRedis,
    listFleets: withRedis,
    tune: (input) => ({ ...input, override: settings(input.override) }),
    runJob: (input) => ({ job: job(input.job) }),
    snapshot: noPaths,
    outline: noPaths,
    close: noPaths,
    pause: noPaths,
    stop: noPaths,
    park: noPaths,
    unpark: noPaths,
    addUrls: noPaths,
    editUrls: noPaths,
    fetchAgain: noPaths,
    why: noPaths,
    queueMissing: noPaths,
    setRetention: noPaths,
    inFlight: noPaths,
    exits: noPaths,
    missingSecrets: ({ config, dir }) => (dir === undefined ? { config } : withDir({ config, dir })),
    leftQueued: withDir,
    checkImport: ({ paths }) => ({ paths: paths.map(source) }),
    seeds: noPaths,
    provideSecrets: ({ values, dir }) => (dir === undefined ? { values } : withDir({ values, dir })),
    readProxies: noPaths,
    summary: noPaths,
    readSeeds: noPaths,
    cancelJob: noPaths,
    links: noPaths,
    linkedUrls: noPaths,
    history: noPaths,
    decisions: noPaths,
    urls: noPaths,
    urlCounts: noPaths,
    previewExclusion: noPaths,
    traps: noPaths,
    families: noPaths,
    findings: noPaths,
    robots: noPaths,
    facets: noPaths,
    captures: noPaths,
    search: noPaths,
    capture: noPaths,
    inspectCapture: noPaths,
    changes: noPaths,
    compare: noPaths,
    realChanges: noPaths,
    series: noPaths,
    watch: noPaths,
    setWatch: noPaths,
    steerWatch: noPaths,
    testAlert: noPaths,
    takeNotices: noPaths,
    previewRecipe: noPaths,
    offerRecipes: noPaths,
    proposeForElement: noPaths,
    markdown: noPaths,
    previewPruning: noPaths,
    tryRules: noPaths,
    replay: noPaths,
    picture: noPaths,
    exitDecisions: noPaths,
    exitCosts: noPaths,
  };
}
