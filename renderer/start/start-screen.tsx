import './start.css';
import { Play } from 'lucide-react';
import { type ReactElement, useState } from 'react';
import { create } from 'zustand';
import { messageOf } from '../../src/protocol/errors.ts';
import { plural } from '../../src/protocol/format.ts';
import type { Config } from '../../src/protocol/settings.ts';
import { ConfigFileButtons } from '../settings/config-file-buttons.tsx';
import { CONFIG_FIELDS } from '../settings/fields.ts';
import { DraftSecrets, pointToSecretsButton } from '../settings/missing-secrets.tsx';
import { SettingsForm } from '../settings/settings-form.tsx';
import { mayAbandon, openCollection, perform } from '../shared/actions.ts';
import { callDesktop, callEngine } from '../shared/bridge.ts';
import { mayLiftCeilings } from '../shared/ceilings.ts';
import { requireClearNumbers } from '../shared/number-field.tsx';
import { Problem } from '../shared/parts.tsx';
import { isBrowser, runAction, useRemote } from '../shared/store.ts';
import { useDebounced, useLoad } from '../shared/use-query.ts';
import { BASIC_KEYS, Basics, withLimitLabels } from './basics.tsx';
import { Recent } from './recent.tsx';
import { RobotsPreview } from './robots-preview.tsx';
import { SeedBox } from './seed-box.tsx';

/** Outside the component, so that a look at another screen does not lose what was typed. */
const useStartForm = create<{ text: string; config: Config; dir: string | null }>(() => ({
  text: '',
  config: { render: 'auto' },
  dir: null,
}));

/** What the next crawl inherits: what the form has in view, who is crawling, and what limits the proxies' cost. */
const KEPT_KEYS = [...BASIC_KEYS, 'contact', 'operator', 'userAgent', 'browser', 'pricePerGb', 'maxSpend'];

/** Names the settings that are in force but folded away. */
function FoldedSettings({ config }: { config: Config }): ReactElement | null {
  const labels = CONFIG_FIELDS.filter(({ key }) => key in config && !BASIC_KEYS.includes(key)).map(
    ({ label }) => label,
  );
  const targetCount = Object.keys(config.targets ?? {}).length;
  if (targetCount > 0) labels.push(`Overrides for ${plural(targetCount, 'target')}`);
  return labels.length > 0 ? <p className="warn folded-settings">Also set: {labels.join(', ')}</p> : null;
}

const suggestFolder = (url: string | undefined): Promise<string> =>
  callDesktop('suggestFolder', { name: url ? new URL(url).hostname.replace(/^www\./, '') : 'crawl' });

export function StartScreen(): ReactElement {
  const { text, config, dir } = useStartForm();
  const attachment = useRemote((state) => state.attachment);
  const [startError, setStartError] = useState<string | null>(null);
  const [isStarting, setStarting] = useState(false);
  const [typed, checked] = [useDebounced(text), useDebounced(config)];
  const seeds = useLoad(typed, () => callEngine('readSeeds', { text: typed })).data;
  const suggestion = useLoad(seeds?.urls[0] ?? '', () => suggestFolder(seeds?.urls[0])).data;
  // A suggestion that came while the field has the focus would drop the selection, and get the typing appended to it.
  const [suggestionAtFocus, setSuggestionAtFocus] = useState<string | null>(null);
  const configError = useLoad(JSON.stringify(checked), () => callEngine('checkConfig', { config: checked })).error;
  const problem = startError ?? configError;
  const change = (part: Partial<ReturnType<typeof useStartForm.getState>>): void => {
    setStartError(null);
    useStartForm.setState(part);
  };

  const start = async (): Promise<void> => {
    setStarting(true);
    try {
      requireClearNumbers();
      const { urls } = await callEngine('readSeeds', { text });
      if (urls.length === 0)
        throw new Error('There is no URL to crawl yet. Paste one above, such as https://example.org.');
      await callEngine('checkConfig', { config });
      const into = dir?.trim() || (await suggestFolder(urls[0]));
      const resume = (): Promise<void> => openCollection(into).then(() => perform('togglePause'));
      // A folder that cannot be read fails at the start too, with the reason.
      const queued = await callEngine('leftQueued', { dir: into }).catch(() => 0);
      if (!(await mayAbandon(queued, 'Start a new run', resume))) return;
      if (!(await mayLiftCeilings({ preset: config.preset }, config))) return;
      await callEngine('start', { dir: into, config: { ...config, seeds: urls } }).catch(pointToSecretsButton);
      const kept = Object.entries(config).filter(([key]) => KEPT_KEYS.includes(key));
      change({ text: '', dir: null, config: Object.fromEntries(kept) });
    } catch (error) {
      setStartError(messageOf(error));
    } finally {
      setStarting(false);
    }
  };
  const chooseFolder = async (): Promise<void> =>
    change({ dir: (await callDesktop('chooseFolder', { purpose: 'create' })) ?? dir });

  return (
    <div className="scroll">
      <div className="start">
        <header>
          <h1>Start a crawl</h1>
          <p className="quiet">Andante finds the pace that each site can bear, and keeps every response in WARC.</p>
        </header>
        <section className="card start-form" aria-label="New crawl">
          <SeedBox text={text} read={seeds} onChange={(next) => change({ text: next })} onSubmit={() => void start()} />
          <RobotsPreview urls={seeds?.urls ?? []} config={config} />
          <Basics config={config} seed={seeds?.urls[0]} onChange={(next) => change({ config: next })} />
          <div className="limits folder">
            <label>
              {attachment ? 'Save on the server in' : 'Save in'}
              <input
                readOnly={attachment?.isOneCollection}
                value={dir ?? suggestionAtFocus ?? suggestion ?? ''}
                onFocus={() => setSuggestionAtFocus(suggestion ?? '')}
                onBlur={() => setSuggestionAtFocus(null)}
                onChange={(event) => change({ dir: event.target.value })}
              />
            </label>
            {!attachment && (
              <button type="button" onClick={() => runAction(chooseFolder)}>
                Choose…
              </button>
            )}
          </div>
          <DraftSecrets config={config} dir={dir?.trim() || undefined} onChange={(next) => change({ config: next })} />
          <Problem text={problem && withLimitLabels(problem)} />
          <div className="row" style={{ gap: 14 }}>
            <button type="button" className="primary large" disabled={isStarting} onClick={() => void start()}>
              <Play size={14} />
              Start crawl
            </button>
            <p className="quiet">Andante obeys robots.txt. Check each site's terms of use as well. </p>
          </div>
          <FoldedSettings config={config} />
          <details>
            <summary>All settings</summary>
            <div className="row" style={{ marginTop: 12 }}>
              <ConfigFileButtons
                config={config}
                seeds={async () => seeds?.urls ?? []}
                takesSeeds
                onLoad={({ seeds: listed = [], ...loaded }) =>
                  change({ config: loaded, text: listed.length > 0 ? listed.join('\n') : text })
                }
              />
            </div>
            <SettingsForm
              config={config}
              onChange={(next) => change({ config: next })}
              isRunning={false}
              without={BASIC_KEYS}
            />
          </details>
        </section>
        <div className="stack" style={{ gap: 14 }}>
          {!attachment?.isOneCollection && (
            <section className="card demo" aria-label="Demo">
              <h2>New here?</h2>
              <p className="quiet">
                Crawl ten practice sites on {attachment ? 'the server' : 'this machine'}. They hide rate limits, scripts
                and a login; watch Andante handle each. No internet is needed.
              </p>
              <button type="button" className="large" onClick={() => perform('demo')}>
                Try the demo
              </button>
            </section>
          )}
          <Recent />
          <section className="card demo" aria-label="Other machines">
            <h2>Other machines</h2>
            {!isBrowser && (
              <button type="button" onClick={() => perform('attach')}>
                Attach to a server…
              </button>
            )}
            <button type="button" onClick={() => perform('watchFleet')}>
              Watch a fleet…
            </button>
          </section>
        </div>
      </div>
    </div>
  );
}
