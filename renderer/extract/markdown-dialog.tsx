import { type ReactElement, useState } from 'react';
import type { JobResult, Recipe } from '../../src/protocol/analysis.ts';
import { callDesktop } from '../shared/bridge.ts';
import { Dialog, DialogButtons } from '../shared/dialog.tsx';
import { trackJob, useIsRemote } from '../shared/store.ts';

const FORMS = {
  folder: 'A folder, with a file for each page',
  zip: 'A ZIP, with a file for each page',
  jsonl: 'JSON Lines, with a line for each page',
};
type Form = keyof typeof FORMS;

function exportMarkdown(
  { match, fromMs, toMs, run, current, exit, country }: Recipe,
  format: Form,
): Promise<JobResult | null> {
  const scope = { match, fromMs, toMs, run, current, exit, country };
  return format === 'folder'
    ? callDesktop('exportMarkdownFolder', { scope })
    : callDesktop('exportMarkdown', { scope, format });
}

export function MarkdownDialog({ recipe, onClose }: { recipe: Recipe; onClose(): void }): ReactElement {
  // A server cannot write to a folder here.
  const isRemote = useIsRemote();
  const forms = (Object.keys(FORMS) as Form[]).slice(isRemote ? 1 : 0);
  const [form, setForm] = useState(forms[0] as Form);
  const start = (): void => {
    onClose();
    trackJob('Writing Markdown', () => exportMarkdown(recipe, form));
  };
  return (
    <Dialog title="Export the pages as Markdown" onClose={onClose}>
      <p>
        Each page's main content without its navigation, and the text of PDFs, with URL, time and title. It takes the
        pages that the recipe chooses, and none of its fields.
      </p>
      {forms.map((one) => (
        <label key={one} className="check">
          <input type="radio" name="form" checked={one === form} onChange={() => setForm(one)} />
          {FORMS[one]}
        </label>
      ))}
      <DialogButtons onCancel={onClose} onClick={start}>
        Export…
      </DialogButtons>
    </Dialog>
  );
}
