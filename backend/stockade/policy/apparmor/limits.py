"""How much policy text is read before it is refused. docs/analysis.md lists these for users."""

MAX_TEXT_LENGTH = 1_000_000
MAX_BLOCK_DEPTH = 110  # blocks and includes together
MAX_NESTING = 32  # of parentheses in a condition, and of variables within variables
MAX_BRACE_DEPTH = 49  # apparmor_parser's own limit
MAX_STATEMENTS = 200_000  # in a document, with every include and alias copy counted
MAX_PROFILES = 1_000
MAX_VARIABLE_VALUES = 10_000
MAX_PATTERN_LENGTH = 32_768  # after variables are expanded
MAX_EXPANDED_LENGTH = 4_000_000  # of all patterns and variable values of a document
MAX_OPTION_LISTS = 8  # in one mount rule
MAX_ERRORS = 100
