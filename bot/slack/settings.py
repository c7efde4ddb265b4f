"""The Slack app's manifest, and its settings from the environment."""

import re
from importlib.resources import files

from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from bot.errors import UserError

ALL_WORLDS = "*"
MEMBER_ID = re.compile(r"[UW][A-Z0-9]+")


def read_manifest() -> str:
    """Return the app manifest as JSON text."""
    return files("bot.slack").joinpath("manifest.json").read_text(encoding="utf-8")


class SlackSettings(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True)

    slack_bot_token: SecretStr = Field(default=SecretStr(""))
    slack_app_token: SecretStr = Field(default=SecretStr(""))
    slack_api_url: str = "https://slack.com/api/"
    targetcard_buyers: str = ""
    targetcard_guest_worlds: str = ""

    def validate_all(self) -> None:
        """Raise a user error for a missing or malformed setting, without calling Slack."""
        for getter in (self.get_bot_token, self.get_app_token, self.get_api_url, self.get_buyers):
            getter()

    def get_bot_token(self) -> str:
        return _validate_token(
            self.slack_bot_token,
            "SLACK_BOT_TOKEN",
            "xoxb-",
            "Install the app, and copy the Bot User OAuth Token from its OAuth & Permissions page.",
        )

    def get_app_token(self) -> str:
        return _validate_token(
            self.slack_app_token,
            "SLACK_APP_TOKEN",
            "xapp-",
            "On the app's Basic Information page, make an app-level token with the scope connections:write.",
        )

    def get_api_url(self) -> str:
        if not self.slack_api_url.startswith(("https://", "http://")):
            raise UserError("SLACK_API_URL must be a URL such as https://slack-gov.com/api/.")
        return self.slack_api_url.rstrip("/") + "/"

    def get_buyers(self) -> frozenset[str] | None:
        """Return the member ids that may order experiments, or None if every full member may."""
        if not self.targetcard_buyers:
            return None
        ids = frozenset(re.findall(r"[^\s,;]+", self.targetcard_buyers.upper())) - {"NOBODY"}
        if not all(MEMBER_ID.fullmatch(member_id) for member_id in ids):
            raise UserError(
                "TARGETCARD_BUYERS must be `nobody`, or member ids such as U012AB3CD,U045EF6GH. "
                "In Slack, open a profile and choose Copy member ID."
            )
        return ids

    def get_guest_worlds(self) -> frozenset[str]:
        """Return the case-folded names of the worlds that guests and external users may query."""
        return frozenset(re.findall(r"[^\s,;]+", self.targetcard_guest_worlds.casefold()))


def _validate_token(secret: SecretStr, variable: str, prefix: str, remedy: str) -> str:
    token = secret.get_secret_value().strip()
    if not token:
        raise UserError(f"{variable} is not set. {remedy} `targetcard manifest` prints the app to create.")
    if not re.fullmatch(rf"{prefix}[!-~]+", token):
        raise UserError(f"{variable} must be one word that starts with {prefix}. {remedy}")
    return token
