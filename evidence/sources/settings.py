"""Settings of the public sources, read from the environment."""

from typing import Self

from pydantic import Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from evidence.errors import InputError
from evidence.results.public import SourceId

KEY_VARIABLES: dict[SourceId, str] = {
    "opengwas": "OPENGWAS_JWT",
    "semantic_scholar": "SEMANTIC_SCHOLAR_API_KEY",
}


class SourceSettings(BaseSettings):
    """Each field is read from the environment variable of the same name in upper case."""

    model_config = SettingsConfigDict(env_ignore_empty=True, hide_input_in_errors=True)

    targetcard_public: bool = True
    targetcard_sources_url: str | None = Field(default=None, pattern=r"^https?://[^\s/?#]+(/[^\s?#]*)?$")
    targetcard_sources_timeout: float = Field(default=18, gt=0, le=3600)
    opengwas_jwt: SecretStr | None = None
    semantic_scholar_api_key: SecretStr | None = None

    @classmethod
    def read_environment(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            first_error = error.errors()[0]
            raise InputError(
                f"{str(first_error['loc'][0]).upper()} is invalid: {first_error['msg']}."
            ) from None

    def require_enabled(self) -> None:
        if not self.targetcard_public:
            raise InputError("The operator has turned the public sources off (TARGETCARD_PUBLIC).")

    def get_key(self, source_id: SourceId) -> str | None:
        secret = getattr(self, KEY_VARIABLES[source_id].lower())
        return secret.get_secret_value().strip() if secret else None

    def get_url(self, url: str) -> str:
        """Return where the request for `url` is sent: `url` itself, or its address on the mirror."""
        mirror_url = self.targetcard_sources_url
        return f"{mirror_url.rstrip('/')}/{url.removeprefix('https://')}" if mirror_url else url
