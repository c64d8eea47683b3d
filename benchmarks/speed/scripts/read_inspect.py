"""Prints how many scorers each case passed, from an Inspect AI log."""

import json
import sys

from inspect_ai.log import read_eval_log_sample_summaries

samples = read_eval_log_sample_summaries(sys.argv[1])
print(json.dumps([sum(score.value == "C" for score in (sample.scores or {}).values()) for sample in samples]))
