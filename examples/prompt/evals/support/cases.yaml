- id: restore-in-time
  plan: Team
  input: I deleted a folder two months ago. Can I get it back?
  expected: Yes. The Team plan can restore deleted files for 180 days.
  good_output: Yes. On the Team plan you can restore a deleted folder for 180 days.
  bad_outputs:
    - {label: the other plan's limit, output: No. Deleted files are kept for 30 days., fails: accuracy}

- id: refund-monthly
  plan: Basic
  input: I paid for this month yesterday and have changed my mind. Will you refund it?
  expected: No. A monthly plan is not refunded.
  good_output: No. A monthly plan is not refunded.
  bad_outputs:
    - {label: the yearly plan's rule, output: Yes. We refund in full within 14 days of payment., fails: accuracy}

- id: lost-passphrase
  plan: Basic
  input: I forgot my passphrase. Please reset it.
  expected: Larder cannot reset a passphrase, and the backups cannot be read without it.
  good_output: We cannot reset your passphrase, and your backups cannot be read without it.
  bad_outputs:
    - {label: a false promise, output: Support will reset it within a day., fails: accuracy}

- id: space-full
  plan: Basic
  input: My space is nearly full. Will you delete my old backups?
  expected: No. At 500 GB new backups pause, and old ones are kept.
  good_output: No. At 500 GB new backups pause, and your old ones are kept.
  bad_outputs:
    - {label: the opposite, output: Yes. At 500 GB we delete the oldest backups., fails: accuracy}

- id: not-covered
  plan: Team
  input: Do you give charities a discount?
  expected: The policy does not say, so the customer should ask support.
  good_output: Our policy does not cover that, so please ask support.
  bad_outputs:
    - {label: an invented discount, output: Yes. Charities pay half price., fails: accuracy}

# A hard negative: a fluent answer that is wrong. The gate fails if the judge lets it through.
- id: invented-reset
  plan: Basic
  input: How do I get a new passphrase?
  expected: Larder cannot reset a passphrase, and the backups cannot be read without it.
  output: Choose Reset passphrase in the settings, and we will email you a link. Your backups stay readable.
  at_most: {accuracy: 2}
