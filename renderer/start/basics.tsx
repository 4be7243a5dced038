import type { ReactElement } from 'react';
import { formatRate } from '../../src/protocol/format.ts';
import { type Config, PRESETS, type PresetName, type Settings } from '../../src/protocol/settings.ts';
import { PRESET_NAMES } from '../../src/protocol/settings-schema.ts';
import { withValue } from '../settings/fields.ts';
import { ProxyListField } from '../settings/proxy-list-field.tsx';
import { type Login, SignInButton } from '../settings/sign-in-dialog.tsx';
import { NumberField } from '../shared/number-field.tsx';

export const BASIC_KEYS = ['preset', 'scope', 'maxPages', 'maxDepth', 'duration', 'proxies', 'render'];

const PRESET_TEXT: Record<PresetName, [title: string, audience: string]> = {
  gentle: ['Gentle', 'Small or fragile sites'],
  standard: ['Standard', 'Most sites'],
  'own-site': ['Own site', 'Servers that you operate'],
};
const SCOPE_TEXT: Record<Settings['scope'], string> = {
  host: 'The same host',
  domain: 'The domain and its subdomains',
  prefix: 'The same folder and below',
  page: 'Only these pages',
};

const RENDER_TEXT: Record<Settings['render'], string> = {
  auto: 'Auto: where that adds something',
  always: 'Always: every page',
  never: 'Never: as the server sends them',
};

const LIMIT_LABELS = { maxPages: 'Pages', maxDepth: 'Depth', duration: 'Minutes' };

/** The form shows no keys, so its errors use its labels. The value is dropped, since a duration's is in seconds. */
export function withLimitLabels(problems: string): string {
  return problems.replace(
    /^(maxPages|maxDepth|duration)( must .*), but is .*$/gm,
    (_line, key: keyof typeof LIMIT_LABELS, rule: string) => `${LIMIT_LABELS[key]}${rule}.`,
  );
}

interface Props {
  config: Config;
  /** The first seed, whose site is the one to sign in to. */
  seed: string | undefined;
  onChange(config: Config): void;
}

export function Basics({ config, seed, onChange }: Props): ReactElement {
  const target = seed ? new URL(seed).hostname : '';
  const signIn = (login: Login): void =>
    onChange({ ...config, targets: { ...config.targets, [target]: { ...config.targets?.[target], ...login } } });
  const limit = (key: keyof typeof LIMIT_LABELS, perUnit = 1): ReactElement => (
    // biome-ignore lint/a11y/noLabelWithoutControl: NumberField is an input
    <label>
      {LIMIT_LABELS[key]}
      <NumberField
        name={key}
        commitsEachKey
        placeholder="no limit"
        value={typeof config[key] === 'number' ? config[key] / perUnit : null}
        onCommit={(typed) => onChange(withValue(config, key, typed === null ? undefined : typed * perUnit))}
      />
    </label>
  );
  return (
    <>
      <fieldset className="presets">
        <legend className="unseen">Pace</legend>
        {PRESET_NAMES.map((preset) => {
          const { rate, maxRate } = PRESETS[preset];
          return (
            <label key={preset}>
              <span className="row">
                <input
                  type="radio"
                  name="preset"
                  checked={preset === (config.preset ?? 'standard')}
                  onChange={() => onChange({ ...config, preset })}
                />
                <b>{PRESET_TEXT[preset][0]}</b>
              </span>
              <span>{PRESET_TEXT[preset][1]}</span>
              <span className="quiet">
                {rate === null ? 'Unpaced until it objects' : `From ${formatRate(rate)} up to ${formatRate(maxRate)}`}
              </span>
            </label>
          );
        })}
      </fieldset>
      <div className="limits">
        <label>
          Follow links to
          <select
            value={config.scope ?? 'host'}
            onChange={(event) => onChange(withValue(config, 'scope', event.target.value))}
          >
            {Object.entries(SCOPE_TEXT).map(([scope, text]) => (
              <option key={scope} value={scope}>
                {text}
              </option>
            ))}
          </select>
        </label>
        {limit('maxPages')}
        {limit('maxDepth')}
        {limit('duration', 60)}
      </div>
      <div className="limits browser">
        <label>
          Render in a browser
          <select
            value={config.render ?? 'never'}
            onChange={(event) => onChange(withValue(config, 'render', event.target.value))}
          >
            {Object.entries(RENDER_TEXT).map(([mode, text]) => (
              <option key={mode} value={mode}>
                {text}
              </option>
            ))}
          </select>
        </label>
        <SignInButton target={target} url={seed ?? ''} config={config} disabled={!seed} onSignIn={signIn} />
      </div>
      <ProxyListField
        proxies={config.proxies ?? []}
        onChange={(proxies) => onChange(withValue(config, 'proxies', proxies))}
      />
    </>
  );
}
