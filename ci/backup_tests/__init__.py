"""Tests of `pagesum verify` on backups in S3."""
