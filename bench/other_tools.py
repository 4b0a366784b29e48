"""Made-up tools of the kinds that MCP servers bring, among which the wanted ones must be found."""

import random
from typing import Any

_THINGS = {
    "a GitHub repository": "issue, pull request, branch, commit, release, label, workflow run",
    "the Kubernetes cluster": "pod, deployment, service, namespace, secret, config map, node, job",
    "the team's chat": "channel, message, thread, reaction, reminder, user group, status, bookmark",
    "the shared drive": "file, folder, spreadsheet, slide deck, comment, permission, revision",
    "the calendar": "meeting, attendee, room, holiday, time zone, availability, invitation",
    "the CRM": "contact, company, deal, lead, quote, call note, campaign, support ticket",
    "the database": "table, index, view, row, backup, role, migration, stored procedure",
    "the accounts": "invoice, payment, refund, customer, subscription, coupon, payout, tax rate",
    "the smart home": "light, thermostat, door lock, camera, scene, automation, sensor, speaker",
    "the shop": "product, order, shipment, cart, discount, supplier, warehouse, product review",
    "the mailbox": "email, draft, attachment, filter, signature, mailing list",
    "the monitoring system": "alert, dashboard, metric, incident, log stream, uptime check",
    "the wiki": "page, template, workspace, task, project, sprint, milestone, document",
}
_ACTIONS = {
    "list": ("List every {} in {}, newest first.", "page limit"),
    "get": ("Get the details of one {} in {}.", "id"),
    "create": ("Create a new {} in {}.", "title body owner"),
    "update": ("Change the fields of an existing {} in {}.", "id title body"),
    "search": ("Search for a {} in {} by keywords.", "query limit"),
    "delete": ("Delete a {} from {} for good.", "id"),
}
_ARGUMENTS = {
    "page": ("integer", "which page of results to return, from 1"),
    "limit": ("integer", "the most results to return"),
    "id": ("string", "its identifier"),
    "title": ("string", "its name or title"),
    "body": ("string", "its description or contents"),
    "owner": ("string", "the account that is responsible for it"),
    "query": ("string", "the words to look for"),
}


def other_tools(count: int) -> list[dict[str, Any]]:
    """The same ones each time, up to 600."""
    tools = [
        {
            "name": f"{action}_{thing.replace(' ', '_')}",
            "description": description.format(thing, place),
            "parameters": {
                "type": "object",
                "properties": {
                    name: dict(zip(("type", "description"), _ARGUMENTS[name], strict=True))
                    for name in names.split()
                },
                "required": names.split()[:1],
            },
        }
        for place, things in _THINGS.items()
        for thing in things.split(", ")
        for action, (description, names) in _ACTIONS.items()
    ]
    random.Random(0).shuffle(tools)
    return tools[:count]
