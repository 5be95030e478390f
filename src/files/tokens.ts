/** Roughly what a file costs in a prompt. */
import type { FileKind } from '../protocol';
import { BYTES_PER_TOKEN } from '../text';

/**
 * Current OpenAI models take an image at its full size, in squares of 32 pixels, and refuse one of over 30,000 squares.
 * Claude counts about as much for each pixel, but scales a large image down.
 */
const PATCH = { pixels: 32, tokens: 1.2, most: 30_000 };
/** For an image whose header cannot be read. */
const IMAGE_TOKENS = 1_600;
/** A page reaches a model as its text and as an image. */
const PAGE_TOKENS = 2_000;
const PAGE_BYTES = 100_000;

// eslint-disable-next-line @typescript-eslint/no-require-imports -- not needed until there is an image
const loadImageSize = () => require('image-size') as typeof import('image-size');

export function tokensOf(kind: FileKind, bytes: Buffer): number {
  switch (kind) {
    case 'image':
      return imageTokens(bytes);
    case 'pdf':
      return pagesOf(bytes) * PAGE_TOKENS;
    case 'text':
      return Math.ceil(bytes.length / BYTES_PER_TOKEN);
    case 'other':
      return 0;
  }
}

function imageTokens(image: Buffer): number {
  const { imageSize } = loadImageSize();
  try {
    const { width, height } = imageSize(image);
    const patches = Math.ceil(width / PATCH.pixels) * Math.ceil(height / PATCH.pixels);
    return Math.ceil(Math.min(patches, PATCH.most) * PATCH.tokens) || IMAGE_TOKENS;
  } catch {
    return IMAGE_TOKENS;
  }
}

/** A PDF that compresses its list of pages is judged by its size. */
const pagesOf = (pdf: Buffer): number =>
  pdf.toString('latin1').match(/\/Type\s{0,2}\/Page\b/g)?.length ?? Math.ceil(pdf.length / PAGE_BYTES);
