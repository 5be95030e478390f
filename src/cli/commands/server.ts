import { aborted, catchInterrupts } from '../session/interrupt';
import { withEmbedded } from '../session/temporal';
import { print, printJson, say } from '../render/terminal';

export function server({ json, ...ports }: { port?: number; uiPort?: number; json?: boolean }): Promise<void> {
  return withEmbedded(ports, async ({ address, uiUrl }) => {
    const interrupted = catchInterrupts();
    if (json) printJson({ address, uiUrl });
    else print(`Temporal  ${address}\nUI        ${uiUrl}`);
    say('Ctrl-C stops it.', 'dim');
    await aborted(interrupted);
  });
}
