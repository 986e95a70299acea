from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Frame(_message.Message):
    __slots__ = ("header", "chunk")
    HEADER_FIELD_NUMBER: _ClassVar[int]
    CHUNK_FIELD_NUMBER: _ClassVar[int]
    header: Header
    chunk: bytes
    def __init__(self, header: _Optional[_Union[Header, _Mapping]] = ..., chunk: _Optional[bytes] = ...) -> None: ...

class Header(_message.Message):
    __slots__ = ("payload_bytes", "setup", "transfer", "snapshot", "news", "checksum")
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    SETUP_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    NEWS_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    payload_bytes: int
    setup: Setup
    transfer: Transfer
    snapshot: Snapshot
    news: News
    checksum: int
    def __init__(self, payload_bytes: _Optional[int] = ..., setup: _Optional[_Union[Setup, _Mapping]] = ..., transfer: _Optional[_Union[Transfer, _Mapping]] = ..., snapshot: _Optional[_Union[Snapshot, _Mapping]] = ..., news: _Optional[_Union[News, _Mapping]] = ..., checksum: _Optional[int] = ...) -> None: ...

class Envelope(_message.Message):
    __slots__ = ("bundle", "src", "dst", "kind", "notes_json", "size_bytes", "payload_bytes", "checksum", "sent_s", "trained_s", "coding_json")
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    SRC_FIELD_NUMBER: _ClassVar[int]
    DST_FIELD_NUMBER: _ClassVar[int]
    KIND_FIELD_NUMBER: _ClassVar[int]
    NOTES_JSON_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    PAYLOAD_BYTES_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    SENT_S_FIELD_NUMBER: _ClassVar[int]
    TRAINED_S_FIELD_NUMBER: _ClassVar[int]
    CODING_JSON_FIELD_NUMBER: _ClassVar[int]
    bundle: str
    src: str
    dst: str
    kind: str
    notes_json: str
    size_bytes: int
    payload_bytes: int
    checksum: int
    sent_s: float
    trained_s: float
    coding_json: str
    def __init__(self, bundle: _Optional[str] = ..., src: _Optional[str] = ..., dst: _Optional[str] = ..., kind: _Optional[str] = ..., notes_json: _Optional[str] = ..., size_bytes: _Optional[int] = ..., payload_bytes: _Optional[int] = ..., checksum: _Optional[int] = ..., sent_s: _Optional[float] = ..., trained_s: _Optional[float] = ..., coding_json: _Optional[str] = ...) -> None: ...

class Transfer(_message.Message):
    __slots__ = ("bundle", "src", "dst", "hops", "size_bytes", "first_byte", "stop_byte", "checksum")
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    SRC_FIELD_NUMBER: _ClassVar[int]
    DST_FIELD_NUMBER: _ClassVar[int]
    HOPS_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    FIRST_BYTE_FIELD_NUMBER: _ClassVar[int]
    STOP_BYTE_FIELD_NUMBER: _ClassVar[int]
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    bundle: str
    src: str
    dst: str
    hops: _containers.RepeatedCompositeFieldContainer[Hop]
    size_bytes: int
    first_byte: int
    stop_byte: int
    checksum: int
    def __init__(self, bundle: _Optional[str] = ..., src: _Optional[str] = ..., dst: _Optional[str] = ..., hops: _Optional[_Iterable[_Union[Hop, _Mapping]]] = ..., size_bytes: _Optional[int] = ..., first_byte: _Optional[int] = ..., stop_byte: _Optional[int] = ..., checksum: _Optional[int] = ...) -> None: ...

class Hop(_message.Message):
    __slots__ = ("src", "dst", "link", "station", "start_s", "end_s")
    SRC_FIELD_NUMBER: _ClassVar[int]
    DST_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    STATION_FIELD_NUMBER: _ClassVar[int]
    START_S_FIELD_NUMBER: _ClassVar[int]
    END_S_FIELD_NUMBER: _ClassVar[int]
    src: str
    dst: str
    link: str
    station: str
    start_s: float
    end_s: float
    def __init__(self, src: _Optional[str] = ..., dst: _Optional[str] = ..., link: _Optional[str] = ..., station: _Optional[str] = ..., start_s: _Optional[float] = ..., end_s: _Optional[float] = ...) -> None: ...

class News(_message.Message):
    __slots__ = ("changes", "releases")
    CHANGES_FIELD_NUMBER: _ClassVar[int]
    RELEASES_FIELD_NUMBER: _ClassVar[int]
    changes: _containers.RepeatedCompositeFieldContainer[Change]
    releases: _containers.RepeatedCompositeFieldContainer[Release]
    def __init__(self, changes: _Optional[_Iterable[_Union[Change, _Mapping]]] = ..., releases: _Optional[_Iterable[_Union[Release, _Mapping]]] = ...) -> None: ...

class Change(_message.Message):
    __slots__ = ("time_s", "target", "number", "fault_json", "is_over")
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    TARGET_FIELD_NUMBER: _ClassVar[int]
    NUMBER_FIELD_NUMBER: _ClassVar[int]
    FAULT_JSON_FIELD_NUMBER: _ClassVar[int]
    IS_OVER_FIELD_NUMBER: _ClassVar[int]
    time_s: float
    target: str
    number: int
    fault_json: str
    is_over: bool
    def __init__(self, time_s: _Optional[float] = ..., target: _Optional[str] = ..., number: _Optional[int] = ..., fault_json: _Optional[str] = ..., is_over: _Optional[bool] = ...) -> None: ...

class Release(_message.Message):
    __slots__ = ("node", "bundle", "dropped_for")
    NODE_FIELD_NUMBER: _ClassVar[int]
    BUNDLE_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FOR_FIELD_NUMBER: _ClassVar[int]
    node: str
    bundle: str
    dropped_for: str
    def __init__(self, node: _Optional[str] = ..., bundle: _Optional[str] = ..., dropped_for: _Optional[str] = ...) -> None: ...

class Event(_message.Message):
    __slots__ = ("node", "time_s", "period", "news", "charge_ratio", "is_resting", "transfer", "start", "restart", "contact", "delivery", "undelivered", "timer", "trained_samples", "bitflip")
    NODE_FIELD_NUMBER: _ClassVar[int]
    TIME_S_FIELD_NUMBER: _ClassVar[int]
    PERIOD_FIELD_NUMBER: _ClassVar[int]
    NEWS_FIELD_NUMBER: _ClassVar[int]
    CHARGE_RATIO_FIELD_NUMBER: _ClassVar[int]
    IS_RESTING_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_FIELD_NUMBER: _ClassVar[int]
    START_FIELD_NUMBER: _ClassVar[int]
    RESTART_FIELD_NUMBER: _ClassVar[int]
    CONTACT_FIELD_NUMBER: _ClassVar[int]
    DELIVERY_FIELD_NUMBER: _ClassVar[int]
    UNDELIVERED_FIELD_NUMBER: _ClassVar[int]
    TIMER_FIELD_NUMBER: _ClassVar[int]
    TRAINED_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    BITFLIP_FIELD_NUMBER: _ClassVar[int]
    node: str
    time_s: float
    period: int
    news: News
    charge_ratio: float
    is_resting: bool
    transfer: Transfer
    start: Empty
    restart: Empty
    contact: Contact
    delivery: Delivery
    undelivered: Envelope
    timer: str
    trained_samples: float
    bitflip: Empty
    def __init__(self, node: _Optional[str] = ..., time_s: _Optional[float] = ..., period: _Optional[int] = ..., news: _Optional[_Union[News, _Mapping]] = ..., charge_ratio: _Optional[float] = ..., is_resting: _Optional[bool] = ..., transfer: _Optional[_Union[Transfer, _Mapping]] = ..., start: _Optional[_Union[Empty, _Mapping]] = ..., restart: _Optional[_Union[Empty, _Mapping]] = ..., contact: _Optional[_Union[Contact, _Mapping]] = ..., delivery: _Optional[_Union[Delivery, _Mapping]] = ..., undelivered: _Optional[_Union[Envelope, _Mapping]] = ..., timer: _Optional[str] = ..., trained_samples: _Optional[float] = ..., bitflip: _Optional[_Union[Empty, _Mapping]] = ...) -> None: ...

class Contact(_message.Message):
    __slots__ = ("dst", "link", "start_s", "end_s", "rate_mbps", "delay_s", "station", "loss", "corruption")
    DST_FIELD_NUMBER: _ClassVar[int]
    LINK_FIELD_NUMBER: _ClassVar[int]
    START_S_FIELD_NUMBER: _ClassVar[int]
    END_S_FIELD_NUMBER: _ClassVar[int]
    RATE_MBPS_FIELD_NUMBER: _ClassVar[int]
    DELAY_S_FIELD_NUMBER: _ClassVar[int]
    STATION_FIELD_NUMBER: _ClassVar[int]
    LOSS_FIELD_NUMBER: _ClassVar[int]
    CORRUPTION_FIELD_NUMBER: _ClassVar[int]
    dst: str
    link: str
    start_s: float
    end_s: float
    rate_mbps: float
    delay_s: float
    station: str
    loss: float
    corruption: float
    def __init__(self, dst: _Optional[str] = ..., link: _Optional[str] = ..., start_s: _Optional[float] = ..., end_s: _Optional[float] = ..., rate_mbps: _Optional[float] = ..., delay_s: _Optional[float] = ..., station: _Optional[str] = ..., loss: _Optional[float] = ..., corruption: _Optional[float] = ...) -> None: ...

class Delivery(_message.Message):
    __slots__ = ("envelope", "transfer_id", "arrived_s")
    ENVELOPE_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_ID_FIELD_NUMBER: _ClassVar[int]
    ARRIVED_S_FIELD_NUMBER: _ClassVar[int]
    envelope: Envelope
    transfer_id: str
    arrived_s: float
    def __init__(self, envelope: _Optional[_Union[Envelope, _Mapping]] = ..., transfer_id: _Optional[str] = ..., arrived_s: _Optional[float] = ...) -> None: ...

class Actions(_message.Message):
    __slots__ = ("actions", "samples_trained", "loss_total", "loss_samples")
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_TRAINED_FIELD_NUMBER: _ClassVar[int]
    LOSS_TOTAL_FIELD_NUMBER: _ClassVar[int]
    LOSS_SAMPLES_FIELD_NUMBER: _ClassVar[int]
    actions: _containers.RepeatedCompositeFieldContainer[Action]
    samples_trained: int
    loss_total: float
    loss_samples: int
    def __init__(self, actions: _Optional[_Iterable[_Union[Action, _Mapping]]] = ..., samples_trained: _Optional[int] = ..., loss_total: _Optional[float] = ..., loss_samples: _Optional[int] = ...) -> None: ...

class Action(_message.Message):
    __slots__ = ("send", "train", "stop_training", "timer", "cancel_timer", "log", "merge")
    SEND_FIELD_NUMBER: _ClassVar[int]
    TRAIN_FIELD_NUMBER: _ClassVar[int]
    STOP_TRAINING_FIELD_NUMBER: _ClassVar[int]
    TIMER_FIELD_NUMBER: _ClassVar[int]
    CANCEL_TIMER_FIELD_NUMBER: _ClassVar[int]
    LOG_FIELD_NUMBER: _ClassVar[int]
    MERGE_FIELD_NUMBER: _ClassVar[int]
    send: Send
    train: int
    stop_training: Empty
    timer: Timer
    cancel_timer: str
    log: Log
    merge: Merge
    def __init__(self, send: _Optional[_Union[Send, _Mapping]] = ..., train: _Optional[int] = ..., stop_training: _Optional[_Union[Empty, _Mapping]] = ..., timer: _Optional[_Union[Timer, _Mapping]] = ..., cancel_timer: _Optional[str] = ..., log: _Optional[_Union[Log, _Mapping]] = ..., merge: _Optional[_Union[Merge, _Mapping]] = ...) -> None: ...

class Send(_message.Message):
    __slots__ = ("envelope", "links", "replaces", "expires_s", "max_wait_s")
    ENVELOPE_FIELD_NUMBER: _ClassVar[int]
    LINKS_FIELD_NUMBER: _ClassVar[int]
    REPLACES_FIELD_NUMBER: _ClassVar[int]
    EXPIRES_S_FIELD_NUMBER: _ClassVar[int]
    MAX_WAIT_S_FIELD_NUMBER: _ClassVar[int]
    envelope: Envelope
    links: _containers.RepeatedScalarFieldContainer[str]
    replaces: bool
    expires_s: float
    max_wait_s: float
    def __init__(self, envelope: _Optional[_Union[Envelope, _Mapping]] = ..., links: _Optional[_Iterable[str]] = ..., replaces: _Optional[bool] = ..., expires_s: _Optional[float] = ..., max_wait_s: _Optional[float] = ...) -> None: ...

class Timer(_message.Message):
    __slots__ = ("name", "at_s", "before_scoring", "waiting_for")
    NAME_FIELD_NUMBER: _ClassVar[int]
    AT_S_FIELD_NUMBER: _ClassVar[int]
    BEFORE_SCORING_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    name: str
    at_s: float
    before_scoring: bool
    waiting_for: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., at_s: _Optional[float] = ..., before_scoring: _Optional[bool] = ..., waiting_for: _Optional[_Iterable[str]] = ...) -> None: ...

class Log(_message.Message):
    __slots__ = ("event", "subject", "value", "reason")
    EVENT_FIELD_NUMBER: _ClassVar[int]
    SUBJECT_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    event: str
    subject: str
    value: float
    reason: str
    def __init__(self, event: _Optional[str] = ..., subject: _Optional[str] = ..., value: _Optional[float] = ..., reason: _Optional[str] = ...) -> None: ...

class Merge(_message.Message):
    __slots__ = ("inputs",)
    INPUTS_FIELD_NUMBER: _ClassVar[int]
    inputs: _containers.RepeatedCompositeFieldContainer[MergeInput]
    def __init__(self, inputs: _Optional[_Iterable[_Union[MergeInput, _Mapping]]] = ...) -> None: ...

class MergeInput(_message.Message):
    __slots__ = ("source", "transfer_id", "trained_s", "outcome")
    SOURCE_FIELD_NUMBER: _ClassVar[int]
    TRANSFER_ID_FIELD_NUMBER: _ClassVar[int]
    TRAINED_S_FIELD_NUMBER: _ClassVar[int]
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    source: str
    transfer_id: str
    trained_s: float
    outcome: str
    def __init__(self, source: _Optional[str] = ..., transfer_id: _Optional[str] = ..., trained_s: _Optional[float] = ..., outcome: _Optional[str] = ...) -> None: ...

class CoreClaim(_message.Message):
    __slots__ = ("node", "due_s", "samples")
    NODE_FIELD_NUMBER: _ClassVar[int]
    DUE_S_FIELD_NUMBER: _ClassVar[int]
    SAMPLES_FIELD_NUMBER: _ClassVar[int]
    node: str
    due_s: float
    samples: int
    def __init__(self, node: _Optional[str] = ..., due_s: _Optional[float] = ..., samples: _Optional[int] = ...) -> None: ...

class Snapshot(_message.Message):
    __slots__ = ("nodes", "blobs", "has_more", "bundles")
    class NodesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: SavedNode
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[SavedNode, _Mapping]] = ...) -> None: ...
    NODES_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    HAS_MORE_FIELD_NUMBER: _ClassVar[int]
    BUNDLES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.MessageMap[str, SavedNode]
    blobs: _containers.RepeatedCompositeFieldContainer[BlobSize]
    has_more: bool
    bundles: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, nodes: _Optional[_Mapping[str, SavedNode]] = ..., blobs: _Optional[_Iterable[_Union[BlobSize, _Mapping]]] = ..., has_more: _Optional[bool] = ..., bundles: _Optional[_Iterable[str]] = ...) -> None: ...

class SavedNode(_message.Message):
    __slots__ = ("notes", "blobs", "scored")
    NOTES_FIELD_NUMBER: _ClassVar[int]
    BLOBS_FIELD_NUMBER: _ClassVar[int]
    SCORED_FIELD_NUMBER: _ClassVar[int]
    notes: str
    blobs: _containers.RepeatedScalarFieldContainer[int]
    scored: int
    def __init__(self, notes: _Optional[str] = ..., blobs: _Optional[_Iterable[int]] = ..., scored: _Optional[int] = ...) -> None: ...

class BlobSize(_message.Message):
    __slots__ = ("checksum", "size_bytes")
    CHECKSUM_FIELD_NUMBER: _ClassVar[int]
    SIZE_BYTES_FIELD_NUMBER: _ClassVar[int]
    checksum: int
    size_bytes: int
    def __init__(self, checksum: _Optional[int] = ..., size_bytes: _Optional[int] = ...) -> None: ...

class Setup(_message.Message):
    __slots__ = ("attempt", "scenario_json", "plugin_files", "addresses", "features", "class_rows", "buffers", "dataset_digest", "device", "nodes", "cores")
    class PluginFilesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    class AddressesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    class NodesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: bytes
        def __init__(self, key: _Optional[str] = ..., value: _Optional[bytes] = ...) -> None: ...
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    SCENARIO_JSON_FIELD_NUMBER: _ClassVar[int]
    PLUGIN_FILES_FIELD_NUMBER: _ClassVar[int]
    ADDRESSES_FIELD_NUMBER: _ClassVar[int]
    FEATURES_FIELD_NUMBER: _ClassVar[int]
    CLASS_ROWS_FIELD_NUMBER: _ClassVar[int]
    BUFFERS_FIELD_NUMBER: _ClassVar[int]
    DATASET_DIGEST_FIELD_NUMBER: _ClassVar[int]
    DEVICE_FIELD_NUMBER: _ClassVar[int]
    NODES_FIELD_NUMBER: _ClassVar[int]
    CORES_FIELD_NUMBER: _ClassVar[int]
    attempt: str
    scenario_json: str
    plugin_files: _containers.ScalarMap[str, bytes]
    addresses: _containers.ScalarMap[str, str]
    features: _containers.RepeatedScalarFieldContainer[str]
    class_rows: _containers.RepeatedScalarFieldContainer[str]
    buffers: _containers.RepeatedScalarFieldContainer[str]
    dataset_digest: str
    device: str
    nodes: _containers.ScalarMap[str, bytes]
    cores: int
    def __init__(self, attempt: _Optional[str] = ..., scenario_json: _Optional[str] = ..., plugin_files: _Optional[_Mapping[str, bytes]] = ..., addresses: _Optional[_Mapping[str, str]] = ..., features: _Optional[_Iterable[str]] = ..., class_rows: _Optional[_Iterable[str]] = ..., buffers: _Optional[_Iterable[str]] = ..., dataset_digest: _Optional[str] = ..., device: _Optional[str] = ..., nodes: _Optional[_Mapping[str, bytes]] = ..., cores: _Optional[int] = ...) -> None: ...

class Vitals(_message.Message):
    __slots__ = ("instance", "stall", "metrics_port", "version")
    INSTANCE_FIELD_NUMBER: _ClassVar[int]
    STALL_FIELD_NUMBER: _ClassVar[int]
    METRICS_PORT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    instance: str
    stall: str
    metrics_port: int
    version: str
    def __init__(self, instance: _Optional[str] = ..., stall: _Optional[str] = ..., metrics_port: _Optional[int] = ..., version: _Optional[str] = ...) -> None: ...

class Victim(_message.Message):
    __slots__ = ("node",)
    NODE_FIELD_NUMBER: _ClassVar[int]
    node: str
    def __init__(self, node: _Optional[str] = ...) -> None: ...
