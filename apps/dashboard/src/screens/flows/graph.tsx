import { type ReactNode, useMemo, useRef, useState } from 'react';
import type { Output } from '#protocol';
import { shorten } from '#protocol/text';
import { plural, short, timeOfDay } from '../../ui/format';
import { isIdentity, nameOfParty } from '../../ui/links';
import { useWidth } from '../../ui/size';
import { arrow, fit, type Point, settle } from './layout';

type Flows = Output<'getFlows'>;

const HEIGHT = 620;
/** On a narrow screen a large graph scrolls sideways. */
const WIDTH_PER_NODE = 34;
const MAX_SCROLLED_WIDTH = 480;
const LABEL_LENGTH = 20;
/** With more nodes, the labels become unreadable. */
const PARTIES_DRAWN = 22;
const REFUSED_DRAWN = 6;

interface Node {
  id: string;
  messages: number;
  refusals: number;
}

/** Keeps links in order, skipping any that would take the graph past the limit on nodes. */
function drawable({ links, refused, ...rest }: Flows): Flows {
  const parties = new Set(refused.slice(0, REFUSED_DRAWN).map(({ agent }) => agent));
  const drawn = links.filter(
    ({ from, to }) => new Set([...parties, from, to]).size <= PARTIES_DRAWN && parties.add(from).add(to),
  );
  return { ...rest, links: drawn, refused: refused.filter(({ agent }) => parties.has(agent)) };
}

/** The busiest first. */
function nodesOf({ links, refused }: Flows): Node[] {
  const nodes = new Map<string, Node>();
  const node = (id: string): Node =>
    nodes.get(id) ?? nodes.set(id, { id, messages: 0, refusals: 0 }).get(id)!;
  for (const { from, to, messages } of links)
    for (const id of new Set([from, to])) node(id).messages += messages;
  for (const { agent, refusals } of refused) node(agent).refusals = refusals;
  return [...nodes.values()].sort((a, b) => b.messages - a.messages);
}

/** Laid out again only when a node or a link comes or goes. */
function usePlaces(nodes: Node[], { links }: Flows, width: number): Map<string, Point> {
  const before = useRef(new Map<string, Point>());
  const ids = nodes.map(({ id }) => id).sort();
  const shape = JSON.stringify([ids, links.map(({ from, to }) => `${from} ${to}`).sort()]);
  const settled = useMemo(() => (before.current = settle(ids, links, before.current)), [shape]);
  return useMemo(() => fit(settled, { x: width, y: HEIGHT }), [settled, width]);
}

function labelOf(id: string): string {
  const name = nameOfParty(id).replace(/\p{C}/gu, '�');
  return shorten(name, LABEL_LENGTH);
}

export function Graph(props: {
  flows: Flows;
  chosen?: string;
  onChoose: (agent: string) => void;
}): ReactNode {
  const flows = drawable(props.flows);
  const { links, total, since } = flows;
  const [frame, room] = useWidth();
  const [pointed, setPointed] = useState<string>();
  const nodes = nodesOf(flows);
  const width = room && Math.max(room, Math.min(nodes.length * WIDTH_PER_NODE, MAX_SCROLLED_WIDTH));
  const places = usePlaces(nodes, flows, width);

  const busiest = Math.max(1, nodes[0]?.messages ?? 0);
  const heaviest = Math.max(1, ...links.map(({ messages }) => messages));
  const radii = new Map(nodes.map(({ id, messages }) => [id, 6 + 11 * Math.sqrt(messages / busiest)]));

  return (
    <>
      <div ref={frame} className="graph">
        {width > 0 && (
          <svg width={width} height={HEIGHT} role="group" aria-label="Who talks to whom">
            {links.map(({ from, to, messages, dead_letters }) => {
              if (from === to) return null;
              const { line, head } = arrow(
                places.get(from)!,
                places.get(to)!,
                radii.get(from)!,
                radii.get(to)!,
              );
              const focus = pointed && (pointed === from || pointed === to ? 'near' : 'far');
              const lost = dead_letters > 0 ? `, ${plural(dead_letters, 'dead letter')}` : '';
              return (
                <g key={`${from} ${to}`} className={`edge ${focus ?? ''} ${lost && 'troubled'}`}>
                  <title>{`${labelOf(from)} to ${labelOf(to)}: ${plural(messages, 'message')}${lost}`}</title>
                  <path d={line} strokeWidth={1 + 4 * Math.sqrt(messages / heaviest)} />
                  <path d={head} className="head" />
                </g>
              );
            })}
            {nodes.map(({ id, messages, refusals }) => {
              const { x, y } = places.get(id)!;
              const radius = radii.get(id)!;
              const summary = `${labelOf(id)}: ${plural(messages, 'message')}, ${plural(refusals, 'refusal')}`;
              const choose = (): unknown => isIdentity(id) && props.onChoose(id);
              return (
                <g
                  key={id}
                  className={`node ${isIdentity(id) ? '' : 'other'} ${refusals ? 'refused' : ''}`}
                  transform={`translate(${x},${y})`}

                  {...(isIdentity(id)
                    ? { role: 'button', tabIndex: 0, 'aria-pressed': id === props.chosen }
                    : { role: 'img' })}
                  onClick={choose}
                  onKeyDown={({ key }) => key === 'Enter' && choose()}
                  onPointerEnter={() => setPointed(id)}
                  onPointerLeave={() => setPointed(undefined)}
                  onFocus={() => setPointed(id)}
                  onBlur={() => setPointed(undefined)}
                >
                  <title>{summary}</title>
                  <circle r={radius} />
                  <text y={radius + 15}>{labelOf(id)}</text>
                  {refusals > 0 && (
                    <text y={-radius - 7} className="refusals">
                      {short(refusals)} refused
                    </text>
                  )}
                </g>
              );
            })}
          </svg>
        )}
      </div>
      <p className="legend">
        <span>
          {plural(total.messages, 'message')} since {timeOfDay(since)}
          {total.links > links.length && `, showing ${links.length} of ${plural(total.links, 'link')}`}
        </span>
        <span className="key-refused">{plural(total.refusals, 'refusal')}</span>
        <span className="key-dead">dead letters</span>
      </p>
    </>
  );
}
