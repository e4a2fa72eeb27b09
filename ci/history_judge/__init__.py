"""Judges `pagesum verify` against a real server, on generated histories. `ci/histories` runs it.

history    composes `events` from a seed, and ends in a `target`
faults     plants one fault in a copy of the target
oracle     restores that copy and reads all of it with a real server
trial      runs these three and pagesum
judgement  compares pagesum's exit status with the oracle's verdict
allowed    lists the disagreements that are not failures

`ci/repositories` runs `repositories`, which does the same for what the backup `tools` write.
"""
