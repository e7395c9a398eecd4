"""All that runs on a board. For research only: never for dosing a person."""

VERSION = "0.3.0"
