"""Seeing inside a pass: its debug lines, and OpenTelemetry's spans. Both are off until they are asked for."""
