"""Verifies the hash chain over a run's rows."""

from ledger.models import RunRecord, compute_call_hash


def find_chain_error(record: RunRecord, head_hash: str) -> str | None:
    """Describes the first edited, missing or reordered row. None if the chain reaches `head_hash`."""
    numbers = [call.number for call in record.calls]
    previous_hash = record.run.digest()
    for position, call in enumerate(record.calls, 1):
        if call.number != position:
            is_reordered = position in numbers or call.number < position
            return f"row {position} is {'out of order' if is_reordered else 'missing'}"
        if call.hash != compute_call_hash(previous_hash, position, call):
            return "row 1 or the run's header was edited" if position == 1 else f"row {position} was edited"
        previous_hash = call.hash
    if previous_hash != head_hash:
        return f"the hash of row {len(numbers)} is not the seal, so the last rows are missing or added"
    return None
