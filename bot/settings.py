"""Settings, read from the environment."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict


class Settings(BaseSettings):
    """`TARGETCARD_HOME` is the directory that holds all state: registrations, indexes and the ledger."""

    model_config = SettingsConfigDict(env_prefix="TARGETCARD_", env_ignore_empty=True)

    home: Path = Field(default_factory=lambda: user_data_path("targetcard"))
