import { render } from 'preact';
import { App } from './app';
import { WatchHealth } from './health';

// The second click of a double click can land on a button that the first has moved there, such as another "Approve".
addEventListener(
  'click',
  (event) => {
    if (event.detail < 2 || !(event.target as Element).closest('button')) return;
    event.preventDefault();
    event.stopPropagation();
  },
  { capture: true },
);

render(
  <WatchHealth>
    <App />
  </WatchHealth>,
  document.getElementById('console')!,
);
