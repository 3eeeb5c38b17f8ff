"""Reading disassembled GPU code."""
