import { checkOutput } from './output-check';

describe('the check of an answer against its schema', () => {
  const check = (channel: object) => () => checkOutput('listChannels', { channels: [channel], next: null });

  it('passes what is documented', () => expect(check({ name: 'news', members: 1 })).not.toThrow());

  it('names an undeclared field at any depth', () =>
    expect(check({ name: 'news', members: 1, cut_at: 5 })).toThrow('channels.0.cut_at is not declared'));

  it('names a field that is missing', () => expect(check({ name: 'news' })).toThrow('channels.0.members'));
});
