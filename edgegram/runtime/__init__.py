"""Turns prompts and matchers into tokens: model, sampler, batching and prefix cache."""
