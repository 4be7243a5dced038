import { type ComponentProps, type ReactElement, useState } from 'react';
import { BLANK_WATCH, type WatchSettings, type WatchView } from '../../src/protocol/watch.ts';
import { callEngine } from '../shared/bridge.ts';
import { useSubmit } from '../shared/dialog.tsx';
import { Problem, Scroller, Tabs } from '../shared/parts.tsx';
import { isBrowser, notify } from '../shared/store.ts';
import { LinesField, RecipeChoice, SelectorFields } from './subject-fields.tsx';
import { subjectFor, useSubject } from './use-choice.ts';

type TextKey = { [Key in keyof WatchSettings]: string extends WatchSettings[Key] ? Key : never }[keyof WatchSettings];

/** A password in an address is hidden once the field is left. The name of a stored one is no secret. */
const holdsSecret = (text: string): boolean => text !== '' && !text.includes('${');

export function WatchForm({ watch }: { watch: WatchView | null }): ReactElement {
  const subject = useSubject();
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  const [draft, setDraft] = useState(
    watch?.settings ?? { ...BLANK_WATCH, every: '6h', desktop: true, timeZone, subject },
  );
  const [timing, setTiming] = useState<'every' | 'cron'>(draft.cron ? 'cron' : 'every');
  const [mode, setMode] = useState<'content' | 'rows'>(draft.subject.recipe ? 'rows' : 'content');
  const [focused, setFocused] = useState<TextKey | null>(null);
  const edit = (change: Partial<WatchSettings>): void => setDraft({ ...draft, ...change });
  const settings = (): WatchSettings => {
    if (mode === 'rows' && !draft.subject.recipe) throw new Error('Choose the recipe whose rows are compared.');
    const unused = { [timing === 'every' ? 'cron' : 'every']: '', ...(mode === 'content' && { when: [] }) };
    return { ...draft, ...unused, subject: subjectFor(mode, draft.subject) };
  };
  const [save, saveError] = useSubmit(async () => {
    if (isBrowser && draft.desktop) void globalThis.Notification?.requestPermission();
    await callEngine('setWatch', { settings: settings() });
    notify('The watch is saved.');
  });
  const [test, testError] = useSubmit(async () => {
    const results = await callEngine('testAlert', { settings: settings() });
    const errors = results.flatMap(({ error }) => error ?? []);
    if (errors.length > 0) throw new Error(`${errors.join('.\n')}.`);
    notify(`The test alert was sent by ${results.map(({ channel }) => channel).join(' and ')}.`);
  });
  const field = (key: TextKey, label: string, placeholder: string, rest?: ComponentProps<'input'>): ReactElement => (
    <label className="watch-field">
      {label}
      <input
        value={draft[key]}
        placeholder={placeholder}
        spellCheck={false}
        autoComplete="off"
        onChange={(event) => edit({ [key]: event.target.value })}
        onFocus={() => setFocused(key)}
        onBlur={() => setFocused(null)}
        {...rest}
      />
    </label>
  );
  const secretField = (key: TextKey, label: string, placeholder: string): ReactElement =>
    field(key, label, placeholder, { type: focused !== key && holdsSecret(draft[key]) ? 'password' : 'text' });
  const check = (label: string, checked: boolean, onChange: (isOn: boolean) => void): ReactElement => (
    <label className="check">
      <input type="checkbox" checked={checked} onChange={(event) => onChange(event.target.checked)} />
      {label}
    </label>
  );
  return (
    <section className="card watch-form" aria-label="Watch settings">
      <Scroller label="Settings of the watch" className="stack padded">
        <div className="row">
          <h2 className="grow">When</h2>
          <Tabs label="Schedule" tabs={{ every: 'Interval', cron: 'Cron' }} current={timing} onChange={setTiming} />
        </div>
        <div className="watch-fields">
          {timing === 'every'
            ? field('every', 'Crawl again every', '30m, 6h or 1d')
            : field('cron', 'Cron expression', '0 6 * * 1-5')}
          {field('hours', 'Only in the hours', '22:00-06:00')}
          {field('timeZone', 'Time zone', timeZone, { list: 'time-zones' })}
        </div>
        <datalist id="time-zones">
          {Intl.supportedValuesOf('timeZone').map((zone) => (
            <option key={zone} value={zone} />
          ))}
        </datalist>
        <div className="row">
          <h2 className="grow">What</h2>
          <Tabs label="Compare by" tabs={{ content: 'Content', rows: 'Rows' }} current={mode} onChange={setMode} />
        </div>
        {mode === 'content' ? (
          <SelectorFields
            filter={draft.subject}
            onChange={(change) => edit({ subject: { ...draft.subject, ...change } })}
          />
        ) : (
          <>
            <RecipeChoice
              recipe={draft.subject.recipe}
              onChange={(recipe) => edit({ subject: { ...draft.subject, recipe } })}
            />
            <LinesField
              label="Alert only when (any line)"
              hint={'price < 10\nprice drops and stock = In stock\nremoved'}
              value={draft.when}
              onChange={(when) => edit({ when })}
            />
          </>
        )}
        <div className="row">
          <h2 className="grow">Alerts</h2>
          {check('Desktop notice', draft.desktop, (desktop) => edit({ desktop }))}
        </div>
        {secretField('webhook', 'Webhook', 'https://…')}
        {draft.webhook &&
          check('Send the text alone, for chat services', draft.webhookFormat === 'slack', (isOn) =>
            edit({ webhookFormat: isOn ? 'slack' : 'json' }),
          )}
        <div className="watch-fields">
          {field('emailTo', 'E-mail to', 'me@example.org')}
          {draft.emailTo && field('emailFrom', 'From', 'Optional')}
        </div>
        {(draft.emailTo || draft.smtp) &&
          secretField('smtp', 'Mail server', 'smtp://user:password@mail.example.org:587')}
        {(draft.webhook || draft.emailTo) &&
          field('monitorUrl', 'Link to captures at', 'The address of "andante serve", if any')}
      </Scroller>
      {(saveError ?? testError) && (
        <div className="padded">
          <Problem text={saveError ?? testError} />
        </div>
      )}
      <div className="toolbar watch-buttons">
        <button type="button" disabled={!draft.webhook && !draft.emailTo} onClick={test}>
          Send a test alert
        </button>
        <span className="grow" />
        <button type="button" className="primary" onClick={save}>
          {watch?.isOn ? 'Save' : 'Start watching'}
        </button>
      </div>
    </section>
  );
}
