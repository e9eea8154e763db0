# With the graver rule off, a case shows the one that it would hide.
rules: {fail_open: "off"}
