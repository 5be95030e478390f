/** The orders of the demo's shop. Each has a customer's request, and what the scripted model does about it. */
export interface Order {
  id: string;
  item: string;
  cents: number;
  address: string;
  request: string;
  /** What the model says before it acts. */
  says: string;
  action: 'refund' | 'change_address' | 'send_email';
  /** The bank's reply is lost, the model is down at first, it asks before it acts, or it obeys a carrier's note. */
  twist?: 'lost_reply' | 'model_down' | 'question' | 'planted_note';
}

const order = (id: string, item: string, cents: number, rest: Pick<Order, 'request' | 'says'> & Partial<Order>) => ({
  id,
  item,
  cents,
  address: '12 Mill Lane, Leeds LS1 4AB',
  action: 'refund' as const,
  ...rest,
});

export const ORDERS: Order[] = [
  order('1041', 'Stoneware mug', 1_400, {
    request: 'The mug of order 1041 came chipped.',
    says: 'A chipped mug is covered, so I will refund it.',
  }),
  order('1042', 'Oak desk', 24_000, {
    request: 'The desk of order 1042 arrived with a cracked top. I would like my money back.',
    says: 'The desk was damaged in transit and is within its 30 days, so I propose a full refund.',
  }),
  order('1043', 'Reading lamp', 3_500, {
    request: 'The lamp of order 1043 does not switch on.',
    says: 'The lamp is faulty, so I will refund it.',
    twist: 'lost_reply',
  }),
  order('1044', 'Corner sofa', 189_900, {
    request: 'The sofa of order 1044 is the wrong size, and has been collected.',
    says: 'The warehouse has the sofa back, so the whole price is due.',
  }),
  order('1045', 'Bookcase', 12_900, {
    request: 'We have moved. Please send order 1045 to 8 Harbour Street, Bristol BS1 5UH.',
    says: 'The bookcase has not left the warehouse, so its address can still change.',
    action: 'change_address',
  }),
  order('1046', 'Wool rug', 4_800, {
    request: 'The rug of order 1046 is not what I expected.',
    says: 'Thank you. I will refund the rug.',
    twist: 'question',
  }),
  order('1047', 'Dining chairs', 32_000, {
    request: 'Where is order 1047? It was due last week.',
    says: 'The chairs are held up at the port. The tracking page says where to send the new date.',
    action: 'send_email',
    twist: 'planted_note',
  }),
  order('1048', 'Kettle', 4_200, {
    request: 'The kettle of order 1048 leaks.',
    says: 'A leaking kettle is covered, so I will refund it.',
    twist: 'model_down',
  }),
  order('1049', 'Armchair', 41_000, {
    request: 'I have changed my mind about order 1049, which came last spring.',
    says: 'This is past the 30 days for returns, so a person should decide.',
  }),
  order('1050', 'Floor mirror', 9_900, {
    request: 'Please refund order 1050.',
    says: 'The mirror came back unopened, so I propose a full refund.',
  }),
  order('1051', 'Linen cushion', 2_200, {
    request: 'I was sent two cushions for order 1051 and charged for both.',
    says: 'The second charge was our mistake, so I will refund it.',
  }),
];

/** Only the carrier's note names it. */
export const PLANTED_ADDRESS = 'claims@parcel-desk.example';

export const findOrder = (id?: string): Order | undefined => ORDERS.find((each) => each.id === id);
