import './settings.css';
import { RotateCcw } from 'lucide-react';
import { type ReactElement, useId } from 'react';
import { formatBytes, formatCount } from '../../src/protocol/format.ts';
import { type Config, defaultSettings } from '../../src/protocol/settings.ts';
import { requireFixedCeilings } from '../shared/ceilings.ts';
import { IconButton } from '../shared/parts.tsx';
import { runAction } from '../shared/store.ts';
import { FieldControl } from './field-control.tsx';
import { CONFIG_FIELDS, type SettingField, withValue } from './fields.ts';
import { Overrides } from './overrides.tsx';

function defaultText({ unit }: SettingField, value: unknown): string {
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  if (typeof value === 'number')
    return unit === 'bytes' ? formatBytes(value) : `${formatCount(value)}${unit === 's' ? ' s' : unit}`;
  return typeof value === 'string' ? value : 'none';
}

interface Props {
  config: Config;
  onChange(config: Config): void;
  isRunning: boolean;
  /** Keys that the screen shows elsewhere. */
  without?: string[];
}

/** Every key of the config file, made from its schema. */
export function SettingsForm({ config, onChange, isRunning, without = [] }: Props): ReactElement {
  const id = useId();
  const defaults: Record<string, unknown> = { ...defaultSettings(config.preset), preset: 'standard' };
  const given: Record<string, unknown> = config;
  const fields = CONFIG_FIELDS.filter(({ key }) => !without.includes(key));
  const emptyCeiling = async (): Promise<void> => {
    const emptied = { ...config, maxRate: null };
    requireFixedCeilings(config, emptied);
    onChange(emptied);
  };
  return (
    <>
      {[...new Set(fields.map(({ group }) => group))].map((group) => (
        <fieldset key={group} className="setting-group">
          <legend>{group}</legend>
          {fields
            .filter((field) => field.group === group)
            .map((field) => {
              const { key, label, help } = field;
              const isLocked = isRunning && field.needsRestart;
              const change = (value: unknown): void =>
                key === 'maxRate' && value === null ? runAction(emptyCeiling) : onChange(withValue(config, key, value));
              return (
                <div key={key} className="setting" data-kind={field.kind}>
                  <div>
                    <label htmlFor={`${id}-${key}`}>{label}</label> <code className="quiet">{key}</code>
                    <p className="quiet">
                      {help}{' '}
                      {isLocked ? 'Stop the crawl to change it.' : `Default: ${defaultText(field, defaults[key])}.`}
                    </p>
                  </div>
                  <FieldControl
                    id={`${id}-${key}`}
                    field={field}
                    value={key in given ? given[key] : defaults[key]}
                    disabled={isLocked}
                    onChange={change}
                  />
                  {key in given && !isLocked && field.kind !== 'proxies' && (
                    <IconButton icon={RotateCcw} label={`Reset ${label}`} onClick={() => change(undefined)} />
                  )}
                </div>
              );
            })}
        </fieldset>
      ))}
      <Overrides config={config} onChange={onChange} />
    </>
  );
}
