// biome-ignore-all lint/suspicious/noArrayIndexKey: the edits of a text have no identity but their place
import { type ReactElement, useState } from 'react';
import { CartesianGrid, Line, LineChart, ResponsiveContainer, Tooltip, XAxis, YAxis } from 'recharts';
import { asNumber, type Change, type Edit, type SeriesPoint, valueText } from '../../src/protocol/changes.ts';
import { dateTime } from '../../src/protocol/format.ts';
import type { Subject } from '../../src/protocol/watch.ts';
import { Problem, Scroller } from '../shared/parts.tsx';
import { AXIS } from '../shared/time-chart.tsx';
import { useQuery } from '../shared/use-query.ts';

const numberText = (value: number): string => value.toLocaleString('en-US', { maximumFractionDigits: 6 });

function tip({ payload }: { payload?: readonly { payload?: SeriesPoint }[] }): ReactElement | null {
  const point = payload?.[0]?.payload;
  return point && point.value !== null ? (
    <div className="chart-tip">
      <span className="quiet">
        Run {point.run}, {dateTime(point.timeMs).slice(0, 16)}
      </span>
      <div>{numberText(point.value)}</div>
    </div>
  ) : null;
}

function SeriesChart({
  change,
  subject,
  fields,
}: {
  change: Change;
  subject: Subject;
  fields: string[];
}): ReactElement {
  const [field = '', setField] = useState(fields[0]);
  const { data = [], error } = useQuery('series', { subject, url: change.url, key: change.key, field });
  return (
    <figure className="chart" aria-label={`${field} over the runs`}>
      <figcaption>
        {fields.length === 1 ? (
          <b>{field}</b>
        ) : (
          <select aria-label="Field to chart" value={field} onChange={(event) => setField(event.target.value)}>
            {fields.map((name) => (
              <option key={name}>{name}</option>
            ))}
          </select>
        )}
        <span className="legend">by run</span>
      </figcaption>
      <Problem text={error} />
      <div className="chart-plot">
        <ResponsiveContainer initialDimension={{ width: 200, height: 100 }}>
          <LineChart data={data} title={`${field} over the runs`} margin={{ top: 8, right: 16, bottom: 0, left: 10 }}>
            <CartesianGrid vertical={false} stroke="var(--line)" />
            <XAxis {...AXIS} dataKey="run" height={22} padding={{ left: 8 }} />
            <YAxis {...AXIS} width="auto" domain={['auto', 'auto']} tickCount={4} tickFormatter={numberText} />
            <Tooltip content={tip} isAnimationActive={false} cursor={{ stroke: 'var(--quiet)' }} />
            <Line
              dataKey="value"
              type="stepAfter"
              stroke="var(--accent)"
              strokeWidth={1.5}
              dot={{ r: data.length > 40 ? 1 : 2.5, fill: 'var(--accent)' }}
              isAnimationActive={false}
            />
          </LineChart>
        </ResponsiveContainer>
      </div>
    </figure>
  );
}

/** A row that came or went is shown whole. */
function editsOf({ change, edits, row = {} }: Change): Edit[] {
  if (change !== 'added' && change !== 'removed') return edits;
  const side = change === 'added' ? 'new' : 'old';
  return Object.entries(row).map(([field, value]) => ({ field, old: null, new: null, [side]: value }));
}

export function ChangeDetail({ change, subject }: { change: Change; subject: Subject }): ReactElement | null {
  const edits = editsOf(change);
  if (edits.length === 0) return null;
  const edited = change.edits.filter(
    (edit) => edit.field !== 'text' && (asNumber(edit.old) ?? asNumber(edit.new)) !== null,
  );
  const others = Object.entries(change.row ?? {}).filter(([, value]) => typeof value === 'number');
  const numeric = [...new Set([...edited.map(({ field }) => field), ...others.map(([field]) => field)])];
  return (
    <section className={`card change-detail${numeric.length > 0 ? ' with-chart' : ''}`} aria-label="What changed">
      <Scroller label="Old and new values">
        <table>
          <thead>
            <tr>
              <th>{change.name}</th>
              <th>Before</th>
              <th>After</th>
            </tr>
          </thead>
          <tbody>
            {edits.map((edit, index) => (
              <tr key={index}>
                <th scope="row">
                  {edit.field.split(/(?=[.[])/).map((step, at) => (
                    <span key={at}>
                      <wbr />
                      {step}
                    </span>
                  ))}
                </th>
                <td>{edit.old !== null && <del>{valueText(edit.old)}</del>}</td>
                <td>{edit.new !== null && <ins>{valueText(edit.new)}</ins>}</td>
              </tr>
            ))}
          </tbody>
        </table>
      </Scroller>
      {numeric.length > 0 && <SeriesChart change={change} subject={subject} fields={numeric} />}
    </section>
  );
}
