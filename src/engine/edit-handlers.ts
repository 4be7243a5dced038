import { retuneRun } from '../crawl/run/retune.ts';
import { vetConfig, withPatch, withTuning } from '../crawl/state/steering.ts';
import { diff } from '../protocol/patch.ts';
import type { commandSchemas, Handlers, Output } from '../protocol/requests.ts';
import type { Config } from '../protocol/settings.ts';
import { readSeeds } from '../settings/seeds.ts';
import type { Session } from './session.ts';

type EditName = 'tune' | 'edit' | 'configure' | 'park' | 'unpark' | 'addUrls' | 'editUrls' | 'queueMissing';

/** The commands that change the open run's settings or queues, whether it is crawling or has ended. */
export function editHandlers(
  opened: () => Session,
  onApplied: () => void,
): Pick<Handlers<typeof commandSchemas>, EditName> {
  const reconfigure = async (next: (config: Config) => unknown): Promise<Output<'edit'>> => {
    const undo = await opened().change(async (state) => {
      const before = state.record.config;
      const vetted = await vetConfig(next(before));
      return state.secrets.atomically(async () => {
        const config = state.secrets.extractEdited(vetted.config, before);
        const changed = await retuneRun(state, opened().run, config);
        opened().publisher?.reconfigured(changed);
        return diff(config, before);
      });
    });
    onApplied();
    return { undo };
  };
  const setParked = (targets: string[], isParked: boolean): Promise<void> =>
    opened().change(async (state) => {
      for (const target of targets) state.setParked(target, isParked);
      opened().run?.wake(targets);
    });

  return {
    tune: ({ targets, override }) => reconfigure((config) => withTuning(config, targets, override)),
    edit: (edit) => reconfigure((config) => withPatch(config, edit)),
    configure: ({ config }) => reconfigure(() => config),
    park: ({ targets }) => setParked(targets, true),
    unpark: ({ targets }) => setParked(targets, false),
    addUrls: ({ text }) =>
      opened().change(async (state) => {
        const { urls, problems } = readSeeds(text);
        const added = state.urls.countNew(urls);
        const changed = state.addSeeds(urls);
        opened().run?.wake(changed);
        return { added, problems };
      }),
    editUrls: ({ action, ids }) =>
      opened().change(async ({ urls }) => {
        const changed = urls.edit(action, ids);
        opened().run?.refresh();
        return { changed };
      }),
    queueMissing: ({ urls }) =>
      opened().change(async (state) => {
        const added = state.addWanted(readSeeds(urls.join('\n')).urls).length;
        opened().run?.refresh();
        return { added };
      }),
  };
}
