import type { ComponentChildren } from 'preact';
import type { Tone } from '../ui/states';

export interface Series {
  name: string;
  tone: Tone;
  /** One for each of the chart's times. */
  values: number[];
}

interface ChartProps {
  title: string;
  times: string[];
  series: Series[];
  format: (value: number) => string;
  /** Shown instead when every value is 0. */
  whenEmpty: string;
  children?: ComponentChildren;
}

/** The least round number at or above `highest` whose half is round too, and whole if `highest` is. */
function topOfScale(highest: number): number {
  const magnitude = 10 ** Math.floor(Math.log10(highest));
  return [2, 4, 6, 8, 10].map((step) => step * magnitude).find((top) => top >= highest)!;
}

/** Stacked bars over time. The same figures are in a table, for exact values and for screen readers. */
export function Chart({ title, times, series, format, whenEmpty, children }: ChartProps) {
  const highest = Math.max(...times.map((_, at) => series.reduce((sum, { values }) => sum + values[at]!, 0)));
  const top = topOfScale(highest);
  const describe = (at: number) => [times[at], ...series.map(({ name, values }) => `${name}: ${format(values[at]!)}`)];
  return (
    <section class="card stack">
      <h2>{title}</h2>
      {highest > 0 ? (
        <>
          <div class="chart" role="img" aria-label={`${title}, as a bar chart. The table below has its figures.`}>
            <div class="scale">
              {[top, top / 2, 0].map((value) => (
                <span>{format(value)}</span>
              ))}
            </div>
            <div class="bars">
              {times.map((_, at) => (
                <div title={describe(at).join('\n')}>
                  {series.map(
                    ({ tone, values }) =>
                      values[at]! > 0 && <span class={tone} style={{ height: `${(100 * values[at]!) / top}%` }} />,
                  )}
                </div>
              ))}
            </div>
            <div class="times">
              <span>{times[0]}</span>
              <span>{times.at(-1)}</span>
            </div>
          </div>
          <ul class="legend">
            {series.map(({ name, tone }) => (
              <li>
                <span class={tone} />
                {name}
              </li>
            ))}
          </ul>
          <Figures times={times} series={series} format={format} />
        </>
      ) : (
        <p class="muted">{whenEmpty}</p>
      )}
      {children}
    </section>
  );
}

const Figures = ({ times, series, format }: Pick<ChartProps, 'times' | 'series' | 'format'>) => (
  <details class="small">
    <summary class="muted">Show as a table</summary>
    <table>
      <thead>
        <tr>
          <th>From</th>
          {series.map(({ name }) => (
            <th class="number">{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {times.map((time, at) => (
          <tr>
            <th scope="row">{time}</th>
            {series.map(({ values }) => (
              <td class="number">{format(values[at]!)}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  </details>
);
