"""Reads Python, JavaScript, TypeScript, Go and Rust by syntax tree. It runs nothing."""
