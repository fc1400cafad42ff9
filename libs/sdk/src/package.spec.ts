import * as sodium from '#protocol/signatures';
import root from '../../../package.json';
import sdk from '../package.json';
import * as node from './transport/node-signatures';

it('has the version of the bus, and depends on the versions that the bus is tested with', () => {
  const { '@types/node': _types, ...dependencies } = sdk.dependencies;
  expect(root).toMatchObject({ version: sdk.version, dependencies });
});

it('makes keys and signatures that the bus accepts', () => {
  const { privateKey, publicKey } = node.generateKeyPair();
  const signature = node.createSigner(privateKey)('é€');
  expect(signature).toBe(sodium.createSigner(privateKey)('é€'));
  expect(sodium.verifySignature('é€', signature, publicKey)).toBe(true);
});
