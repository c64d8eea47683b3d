# Model-labelled. Each anchor quotes the passage that answers the question, so the labels hold however
# the corpus is cut into chunks.

# An exact code, key or name from the pages.
- id: lexical-01
  category: lexical
  input: What does error E1007 mean?
  anchors: ["system clock is more than five minutes off"]
  # For `evalbot audit`: a ranking that must pass, and some that must not.
  good_output: [E1007 means that the system clock is more than five minutes off.]
  bad_outputs:
    - {label: another error, output: [E2003 means that the storage quota is used up.], fails: recall@5}
    - label: second place
      output: [E2003 means that the storage quota is used up., The system clock is more than five minutes off.]
      fails: mrr@10
- id: lexical-02
  category: lexical
  input: Backup stopped with E2003
  anchors: ["storage quota is used up"]
- id: lexical-03
  category: lexical
  input: How do I fix E3015?
  anchors: ["denied access to a folder"]
- id: lexical-04
  category: lexical
  input: E4004 during a restore
  anchors: ["A block failed its checksum"]
- id: lexical-05
  category: lexical
  input: The agent logs E3002 every night
  anchors: ["Another program has locked a file"]
- id: lexical-06
  category: lexical
  input: Why is port 7420 open?
  anchors: ["talk to each other on port 7420"]
- id: lexical-07
  category: lexical
  input: HTTP 429 from the API
  anchors: ["accepts 600 requests a minute"]
- id: lexical-08
  category: lexical
  input: What is ca_bundle for?
  anchors: ["at its root certificate"]
- id: lexical-09
  category: lexical
  input: pre_hook example
  anchors: ["write a dump of PostgreSQL"]
- id: lexical-10
  category: lexical
  input: .larderignore syntax
  anchors: ["leave files out of a backup"]
- id: lexical-11
  category: lexical
  input: Do you support SCIM?
  anchors: ["people who leave your directory lose access"]
- id: lexical-12
  category: lexical
  input: larder adopt
  anchors: ["takes over the old device's snapshots"]

# A customer's own words, which the pages may not use.
- id: paraphrase-01
  category: paraphrase
  input: My laptop was stolen. How do I get everything onto a new computer?
  anchors: ["replace a lost or broken computer"]
- id: paraphrase-02
  category: paraphrase
  input: Can your employees look at my documents?
  anchors: ["Our staff cannot read their contents"]
- id: paraphrase-03
  category: paraphrase
  input: Is it cheaper for a non-profit?
  anchors: ["registered charities pay half price"]
- id: paraphrase-04
  category: paraphrase
  input: Backups are slowing down the internet in the office
  anchors: ["cap the upload speed"]
- id: paraphrase-05
  category: paraphrase
  input: I removed a spreadsheet by accident last week. Is it recoverable?
  anchors: ["can be recovered for at least 30 days"]
- id: paraphrase-06
  category: paraphrase
  input: Can I try it without paying?
  anchors: ["needs no credit card"]
- id: paraphrase-07
  category: paraphrase
  input: In which country are my files stored?
  anchors: ["Frankfurt, Virginia or Sydney"]
- id: paraphrase-08
  category: paraphrase
  input: Will it use my phone's data when I am tethering?
  anchors: ["on a mobile hotspot"]
- id: paraphrase-09
  category: paraphrase
  input: I have forgotten my password
  anchors: ["the only way to decrypt your backups"]
- id: paraphrase-10
  category: paraphrase
  input: Do I get money back if I cancel a yearly subscription?
  anchors: ["refunded in proportion to the unused months"]
- id: paraphrase-11
  category: paraphrase
  input: Will I be told if a machine stops backing up?
  anchors: ["missed its backups for three days"]
- id: paraphrase-12
  category: paraphrase
  input: Does it start over if the wifi drops?
  anchors: ["resumes from the last complete block"]

# Typed in a hurry.
- id: typo-01
  category: typo
  input: chnage the shedule
  anchors: ["to a cron expression"]
- id: typo-02
  category: typo
  input: ransomeware protecton
  anchors: ["protects backups from ransomware"]
- id: typo-03
  category: typo
  input: where are my invioces
  anchors: ["issued on the first day of the month"]
- id: typo-04
  category: typo
  input: two factor authentification
  anchors: ["authenticator app or a hardware key"]
- id: typo-05
  category: typo
  input: how long does thawing cold storge take
  anchors: ["Thawing one takes up to twelve hours"]
- id: typo-06
  category: typo
  input: exernal usb drive
  anchors: ["backed up whenever it is connected"]
- id: typo-07
  category: typo
  input: card was declned
  anchors: ["we retry three times over ten days"]
- id: typo-08
  category: typo
  input: are permisions kept on restore
  anchors: ["keeps owners, permissions and modification times"]
- id: typo-09
  category: typo
  input: firewal ports
  anchors: ["only makes outbound connections"]
- id: typo-10
  category: typo
  input: export the audti log
  anchors: ["exported as CSV"]
- id: typo-11
  category: typo
  input: puase bakcups
  anchors: ["suspend backups for up to a day"]
- id: typo-12
  category: typo
  input: defualt retension
  anchors: ["keeps hourly snapshots for two days"]

# The answer needs two sections.
- id: multi-hop-01
  category: multi_hop
  input: Who can place a legal hold, and how long is that recorded?
  anchors: ["Only an owner can place or lift a hold", "recorded for 400 days"]
  bad_outputs:
    - {label: one hop, output: [Only an owner can place or lift a hold.], fails: recall@5}
- id: multi-hop-02
  category: multi_hop
  input: My quota is used up. Which plan is larger?
  anchors: ["storage quota is used up", "priced by the terabyte stored"]
- id: multi-hop-03
  category: multi_hop
  input: Is a snapshot from two years ago still kept, and how soon can I download it?
  anchors: ["monthly ones for three years", "Thawing one takes up to twelve hours"]
- id: multi-hop-04
  category: multi_hop
  input: Can I erase one customer's file while object lock is on?
  anchors: ["erase a file from every snapshot", "nobody can alter or remove a snapshot"]
- id: multi-hop-05
  category: multi_hop
  input: If I close my account mid-year, what happens to my data and my money?
  anchors: ["kept for 14 days and then destroyed", "refunded in proportion to the unused months"]
- id: multi-hop-06
  category: multi_hop
  input: How do I get 2 TB back onto a replacement computer on a slow line?
  anchors: ["ship an encrypted disk by courier", "replace a lost or broken computer"]
- id: multi-hop-07
  category: multi_hop
  input: What must IT allow for the agent behind a corporate proxy?
  anchors: ["If the proxy inspects traffic", "only makes outbound connections"]
- id: multi-hop-08
  category: multi_hop
  input: Why did my laptop skip backups on the train, on battery and a hotspot?
  anchors: ["when the battery falls below 20 percent", "on a mobile hotspot"]
- id: multi-hop-09
  category: multi_hop
  input: How do I test my backups, and what if a checksum is wrong?
  anchors: ["download a random sample of blocks", "fetches it again from a replica"]
- id: multi-hop-10
  category: multi_hop
  input: Who may restore a colleague's files, and can I see who did?
  anchors: ["Operators can start backups and restores", "Every sign-in, restore and change of settings"]
- id: multi-hop-11
  category: multi_hop
  input: How do I make the first upload smaller and keep it from taking all the bandwidth?
  anchors: ["leave files out of a backup", "cap the upload speed"]
- id: multi-hop-12
  category: multi_hop
  input: What does a university pay for forty devices?
  anchors: ["registered charities pay half price", "covers any number of devices"]
