import { type ReactNode, useEffect, useEffectEvent, useRef } from 'react';
import uPlot from 'uplot';
import { useLive } from '../../bus/live';
import { useStore } from '../../external-store';
import { palette } from '../../shell/theme';
import { duration, short, sum, timeOfDay } from '../../ui/format';
import { Loaded } from '../../ui/parts';
import { useWidth } from '../../ui/size';

const HEIGHT = 120;
const FONT = '11px Inter, system-ui, sans-serif';
const WHOLE_STEPS = Array.from({ length: 27 }, (_, i) => [1, 2, 5][i % 3]! * 10 ** Math.floor(i / 3));

interface Line {
  label: string;
  values: (number | null)[];
  /** The name of a colour in the style sheet. */
  colour: string;
}

interface PlotProps {
  title: string;
  headline: string;
  seconds: number[];
  lines: Line[];
  format?: (value: number) => string;
  /** A line through the values, in place of bars. */
  joined?: boolean;
}

/** A canvas cannot use the style sheet's colours until the browser has resolved them. */
function resolve(within: HTMLElement, colour: string): string {
  within.style.outlineColor = `var(--${colour})`;
  return getComputedStyle(within).outlineColor;
}

const minuteOfDay = (seconds: number): string => new Date(seconds * 1000).toTimeString().slice(0, 5);

function Plot({ title, headline, seconds, lines, format = short, joined = false }: PlotProps): ReactNode {
  const [frame, width] = useWidth();
  const plot = useRef<uPlot>(null);
  const colours = useStore(palette);
  const data: uPlot.AlignedData = [seconds, ...lines.map(({ values }) => values)];

  const draw = useEffectEvent((element: HTMLElement) => {
    const axis = { stroke: resolve(element, 'muted'), font: FONT, ticks: { show: false } };
    const options: uPlot.Options = {
      width,
      height: HEIGHT,
      padding: [8, 12, 0, 0],
      cursor: { y: false, drag: { x: false } },
      scales: { y: { range: (_plot, _low, high) => [0, Math.max(1, high * 1.1)] } },
      axes: [
        {
          ...axis,
          size: 22,
          space: 60,
          grid: { show: false },
          values: (_plot, ticks) => ticks.map(minuteOfDay),
        },
        {
          ...axis,
          size: 52,
          space: 28,
          incrs: WHOLE_STEPS,
          grid: { stroke: resolve(element, 'line'), width: 1 },
          values: (_plot, ticks) => ticks.map(format),
        },
      ],
      series: [
        { label: 'at', value: (_plot, at) => (at === null ? '–' : minuteOfDay(at)) },
        ...lines.map(({ label, colour }, i): uPlot.Series => ({
          label,
          stroke: resolve(element, colour),
          width: joined ? 1.75 : 0,
          fill: joined ? undefined : resolve(element, colour),
          paths: joined
            ? undefined
            : uPlot.paths.bars!({ size: [0.8 / lines.length], align: lines.length > 1 ? (i ? 1 : -1) : 0 }),
          // A minute with no responses has no mean, so one between two such has no line to lie on.
          points: { show: joined, size: 5, fill: resolve(element, colour) },
          value: (_plot, value) => (value === null ? '–' : format(value)),
        })),
      ],
    };
    return new uPlot(options, data, element);
  });

  useEffect(() => {
    if (width === 0) return;
    const drawn = (plot.current = draw(frame.current!));
    return () => drawn.destroy();
  }, [width, colours, frame]);
  useEffect(() => plot.current?.setData(data));

  return (
    <figure className="plot">
      <figcaption>
        <span className="muted">{title}</span> <strong>{headline}</strong>
      </figcaption>
      <div ref={frame} aria-hidden />
    </figure>
  );
}

/** The last hour of one agent, or of all that the viewer may see. */
export function Plots({ agent }: { agent?: string }): ReactNode {
  const query = useLive(
    'getActivity',
    { agents: agent ? [agent] : undefined },
    { topics: ['messages'], minIntervalMs: 5000 },
  );
  return (
    <Loaded query={query}>
      {({ since, start, step_ms, series: [activity] }) => {
        if (!activity) return <p className="muted">An agent sees only its own traffic.</p>;
        const { sent, received, responses, response_ms, errors } = activity;
        const seconds = sent.map((_, i) => (Date.parse(start) + i * step_ms) / 1000);
        const meanMs = sum(response_ms.map((ms, i) => (ms ?? 0) * responses[i]!)) / sum(responses);
        const period = Date.parse(since) > Date.parse(start) ? `since ${timeOfDay(since)}` : 'this hour';
        return (
          <div className="plots">
            <Plot
              title="Messages a minute"
              headline={`${short(sum(sent))} sent ${period}`}
              seconds={seconds}
              lines={[
                { label: 'received', values: received, colour: 'faint' },
                { label: 'sent', values: sent, colour: 'accent' },
              ]}
            />
            <Plot
              title="Response time"
              headline={sum(responses) === 0 ? 'No responses' : `${duration(meanMs)} on average ${period}`}
              seconds={seconds}
              lines={[{ label: 'mean', values: response_ms, colour: 'good' }]}
              format={duration}
              joined
            />
            <Plot
              title="Errors a minute"
              headline={`${short(sum(errors))} ${period}`}
              seconds={seconds}
              lines={[{ label: 'errors', values: errors, colour: 'bad' }]}
            />
          </div>
        );
      }}
    </Loaded>
  );
}
