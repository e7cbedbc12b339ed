"""How reports look, who gets them, and when."""

import datetime
from email.headerregistry import Address
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    model_validator,
)

from forecaster.settings.section import Location, Names, Section, listed


def _mail_address(text: str) -> str:
    try:
        name, _, domain = Address(addr_spec=text.strip()).addr_spec.rpartition("@")
        return f"{name.encode('ascii').decode()}@{domain.encode('idna').decode()}"
    except Exception:  # The parser raises several unrelated types.
        raise ValueError(f"{text!r} is not one plain address like name@example.org") from None


MailAddress = Annotated[str, AfterValidator(_mail_address)]


class Look(Section):
    title: str | None = None
    logo: Location | None = None
    templates: Location | None = None


class Reports(Section):
    logo: Location | None = None
    templates: Location | None = None
    places: dict[str, Look] = {}


class Subscription(Section):
    to: MailAddress
    places: Names | None = None


class Mail(Section):
    host: str | None = None
    port: int = Field(587, ge=1, le=65535)
    security: Literal["starttls", "tls"] = "starttls"
    ca_file: Location | None = None
    username: str | None = None
    password_file: Location | None = None
    sender: MailAddress = "forecaster@localhost"
    operators: Annotated[tuple[MailAddress, ...], BeforeValidator(listed)] = ()
    subscriptions: tuple[Subscription, ...] = ()

    @property
    def recipients(self) -> set[str]:
        return {*self.operators, *(subscription.to for subscription in self.subscriptions)}

    @model_validator(mode="after")
    def _has_readers(self) -> Self:
        if self.host and not self.subscriptions and not self.operators:
            raise ValueError("a host is set, but nobody gets mail: add [[mail.subscriptions]]")
        return self


class Schedule(Section):
    at: datetime.time = datetime.time(5)
    wait_minutes: int = Field(120, ge=0, le=1200)
    allowed_lag_days: int = Field(0, ge=0, le=28)
    updates: tuple[Annotated[int, Field(ge=1, le=23)], ...] = ()
    run_limit_minutes: PositiveFloat = 180
    keep_days: int = Field(90, ge=1)
