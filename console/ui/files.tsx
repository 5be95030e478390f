/** Files on their way into a run, and out of it. */
import type { ListedFile } from '../../src/http/types';
import { FILE_LIMITS } from '../../src/protocol/files';
import { urlOf } from '../api';
import { bytes, revealed } from '../format';
import { Icon } from './icon';

export const FilePicker = () => <input type="file" name="files" multiple aria-label="Attach files" class="small" />;

/** The picked files, as the API takes them. */
export async function uploadsOf(form: HTMLFormElement) {
  const files = [...(form.elements.namedItem('files') as HTMLInputElement).files!];
  const tooLarge = files.find(({ size }) => size > FILE_LIMITS.bytes);
  if (tooLarge) throw new Error(`“${tooLarge.name}” is larger than ${bytes(FILE_LIMITS.bytes)}, so nothing was sent.`);
  const uploads = files.map(async (file) => ({
    name: file.name,
    mediaType: file.type,
    data: await base64Of(file),
  }));
  return files.length > 0 ? Promise.all(uploads) : undefined;
}

const base64Of = (file: File) =>
  new Promise<string>((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^.*,/, ''));
    reader.onerror = () => reject(new Error(`“${file.name}” cannot be read, so nothing was sent.`));
    reader.readAsDataURL(file);
  });

/** Each is saved, and never opened as a page. */
export function Files({ runId, files }: { runId: string; files?: ListedFile[] }) {
  if (!files?.length) return null;
  return (
    <div class="files">
      {files.map(({ id, name }) => (
        <a download={name} href={urlOf(['runs', runId, 'files', id])}>
          <Icon name="file" />
          {revealed(name)}
        </a>
      ))}
    </div>
  );
}
