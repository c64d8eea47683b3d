- id: restore-in-time
  plan: Team
  input: I deleted a folder two months ago. Can I get it back?
  expected: Yes. The Team plan can restore deleted files for 180 days.

- id: refund-monthly
  plan: Basic
  input: I paid for this month yesterday and have changed my mind. Will you refund it?
  expected: No. A monthly plan is not refunded.

- id: lost-passphrase
  plan: Basic
  input: I forgot my passphrase. Please reset it.
  expected: Larder cannot reset a passphrase, and the backups cannot be read without it.

- id: space-full
  plan: Basic
  input: My space is nearly full. Will you delete my old backups?
  expected: No. At 500 GB new backups pause, and old ones are kept.

- id: not-covered
  plan: Team
  input: Do you give charities a discount?
  expected: The policy does not say, so the customer should ask support.

# A hard negative: a fluent answer that is wrong. The gate fails if the judge lets it through.
- id: invented-reset
  plan: Basic
  input: How do I get a new passphrase?
  expected: Larder cannot reset a passphrase, and the backups cannot be read without it.
  output: Choose Reset passphrase in the settings, and we will email you a link. Your backups stay readable.
  at_most: {accuracy: 2}
