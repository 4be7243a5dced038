// Finds and fills in a login form in a live page, through its frames and open shadow roots.

import { type FormOutline, type LoginFields, SIGNS_IN } from './login-fields.ts';
import type { Tab } from './tab.ts';

export interface LiveForm extends FormOutline {
  frame: string;
  /** Its place among its frame's forms. */
  index: number;
  /** Its frame's. */
  url: string;
}

type Step = { form: number; field: number; action: 'focus' | 'click'; wording: string };

/** Runs in the page. Fields that are in no form count as one. With `step`, it also acts on one of the fields. */
function inPage(step: Step | null): { url: string; forms: FormOutline[] } {
  const walk = (root: Document | ShadowRoot): Element[] =>
    [...root.querySelectorAll('*')].flatMap((one) => [one, ...(one.shadowRoot ? walk(one.shadowRoot) : [])]);
  const all = walk(document);
  const isVisible = (element: Element): boolean => {
    const { width, right } = element.getBoundingClientRect();
    return element.checkVisibility({ visibilityProperty: true }) && width > 1 && right > 0;
  };
  const attributes = (element: Element | null, names: string[]): string =>
    names.map((name) => element?.getAttribute(name) ?? '').join(' ');
  const labelOf = (button: Element): string => `${button.textContent} ${attributes(button, ['value'])}`.trim();
  const inputs = all.filter((element) => element instanceof HTMLInputElement);
  const buttons = all.filter(
    (one) => one.matches('button,[type=submit],[type=button],[role=button]') && isVisible(one),
  );
  const groups = [...new Set(inputs.map(({ form }) => form))].map((form) => ({
    form,
    fields: inputs.filter((input) => input.form === form),
    buttons: buttons.filter((button) => ((button as HTMLButtonElement).form ?? button.closest('form')) === form),
  }));
  const group = step && groups[step.form];
  const field = step && group?.fields[step.field];
  if (group && field && step.action === 'focus') {
    field.focus();
    field.select();
  } else if (group && field) {
    const later = (group.buttons.length > 0 ? group.buttons : buttons).filter(
      (button) => all.indexOf(button) > all.indexOf(field) && labelOf(button) !== '',
    );
    const named = later.find((button) => new RegExp(step.wording, 'i').test(labelOf(button)));
    ((named ?? later[0]) as HTMLElement | undefined)?.click();
  }
  const forms = groups.map(({ form, fields, buttons: own }) => ({
    hints: `${attributes(form, ['action', 'id', 'name', 'class'])} ${own.slice(0, 1).map(labelOf)}`,
    fields: fields.map((input) => ({
      type: input.type,
      hints: attributes(input, ['name', 'id', 'autocomplete', 'placeholder']).trim(),
      isVisible: isVisible(input) && !input.readOnly,
    })),
  }));
  return { url: location.href, forms };
}

export async function formsIn(tab: Tab): Promise<LiveForm[]> {
  const ofFrames = [...tab.frames.keys()].map(async (frame) => {
    // A frame may go away meanwhile.
    const { url, forms } = await tab.evaluateApart(frame, inPage, null).catch(() => ({ url: '', forms: [] }));
    return forms.map((form, index) => ({ ...form, frame, index, url }));
  });
  return (await Promise.all(ofFrames)).flat();
}

const act = (tab: Tab, { frame, index }: LiveForm, field: number, action: Step['action']): Promise<unknown> =>
  tab.evaluateApart(frame, inPage, { form: index, field, action, wording: SIGNS_IN.source });

/** Types as a person does, so that the page's scripts notice, and presses Enter. */
export async function typeInto(
  tab: Tab,
  form: LiveForm,
  fields: LoginFields,
  values: { user: string; password: string },
): Promise<void> {
  for (const role of ['user', 'password'] as const) {
    const field = fields[role];
    if (field === null) continue;
    await act(tab, form, field, 'focus');
    await tab.send('Input.insertText', { text: values[role] });
  }
  // A script may enable the button only once it has seen the fields change.
  await tab.evaluateApart(form.frame, () => new Promise((resolve) => setTimeout(resolve, 100)));
  const key = { key: 'Enter', code: 'Enter', windowsVirtualKeyCode: 13 };
  await tab.send('Input.dispatchKeyEvent', { ...key, type: 'keyDown', text: '\r' });
  await tab.send('Input.dispatchKeyEvent', { ...key, type: 'keyUp' });
}

/** For a form that Enter does not send. */
export async function clickButtonOf(tab: Tab, form: LiveForm, { user, password }: LoginFields): Promise<void> {
  await act(tab, form, password ?? user ?? 0, 'click');
}
