"""Google's analyzer and reference evaluator of GoogleSQL, which the package zetasql runs as WebAssembly.

They know types, functions and time zones, but no modes, lengths, quotas or partitions.
"""

import ctypes
import functools
import json

import wasmtime
from zetasql.core import wasm_client
from zetasql.wasi import get_wasm_path
from zetasql.wasi._pb2.zetasql.local_service import local_service_pb2 as service
from zetasql.wasi._pb2.zetasql.proto import options_pb2, simple_catalog_pb2
from zetasql.wasi._pb2.zetasql.public import options_pb2 as features
from zetasql.wasi._pb2.zetasql.public import simple_table_pb2

NOT_IN_BIGQUERY = {"FEATURE_TIMESTAMP_NANOS", "FEATURE_TIMESTAMP_PICOS", "FEATURE_JSON_TYPE_COMPARISON"}
NOT_ON_BY_DEFAULT = ("RANGE_TYPE", "INTERVAL_TYPE", "PARAMETERIZED_TYPES", "COLUMN_DEFAULT_VALUE", "SET_DATA_TYPE", "RENAME_COLUMN")
ALIASES = {"INTEGER": "INT64", "FLOAT": "FLOAT64", "BOOLEAN": "BOOL"}


def caching_config():
    config = wasmtime.Config()
    config.cache = True
    return config


@functools.cache
def client():
    # Compiling the module takes most of a minute, so wasmtime is asked to keep the result.
    wasm_client.Config = caching_config
    own = wasm_client.WasmClient(get_wasm_path())

    def window(at, size):
        return (ctypes.c_char * size).from_address(ctypes.addressof(own.memory.data_ptr().contents) + at % 2**32)

    # The package's own methods take a Python call for each byte.
    own.write_bytes = lambda at, data: setattr(window(at, len(data)), "raw", data)
    own.read_bytes = lambda at, size: window(at, size).raw
    return own


def ask(method, request, reply_type):
    return client().call_grpc_func(f"ZetaSqlLocalService_{method}", request, reply_type)


@functools.cache
def language():
    most = ask("GetLanguageOptions", service.LanguageOptionsRequest(maximum_features=True), options_pb2.LanguageOptionsProto)
    enabled = [
        number
        for name, number in features.LanguageFeature.items()
        if (number in most.enabled_language_features or name.endswith(NOT_ON_BY_DEFAULT)) and name not in NOT_IN_BIGQUERY
    ]
    most.ClearField("enabled_language_features")
    most.ClearField("supported_statement_kinds")
    most.enabled_language_features.extend(set(enabled))
    most.product_mode = features.PRODUCT_EXTERNAL
    return most


def context(tables=(), zone="UTC"):
    catalog = simple_catalog_pb2.SimpleCatalogProto(name="tables", table=[table.declaration for table in tables])
    catalog.builtin_function_options.language_options.CopyFrom(language())
    return {"simple_catalog": catalog, "options": options_pb2.AnalyzerOptionsProto(language_options=language(), default_timezone=zone)}


def analyze(sql, *tables):
    """Raises if the statement is not valid."""
    ask("Analyze", service.AnalyzeRequest(sql_statement=sql, **context(tables)), service.AnalyzeResponse)


def type_of(column, is_item=False):
    if column.get("mode") == "REPEATED" and not is_item:
        return f"ARRAY<{type_of(column, True)}>"
    if column["type"] == "RECORD":
        return "STRUCT<" + ", ".join(f"`{field['name']}` {type_of(field)}" for field in column["fields"]) + ">"
    return ALIASES.get(column["type"], column["type"])


def expression(column, value, is_item=False):
    """SQL for a value as `encode --to insert-all` writes it."""
    ty = type_of(column, is_item)
    if ty.startswith("ARRAY"):
        return f"{ty}[" + ", ".join(expression(column, item, True) for item in value or []) + "]"
    if value is None:
        return f"CAST(NULL AS {ty})"
    if ty.startswith("STRUCT"):
        return f"{ty}(" + ", ".join(expression(field, value.get(field["name"])) for field in column["fields"]) + ")"
    text = json.dumps(value if isinstance(value, str) else json.dumps(value), ensure_ascii=False)
    readers = {"BYTES": f"FROM_BASE64({text})", "JSON": f"PARSE_JSON({text}, wide_number_mode => 'round')"}
    return readers.get(ty, f"CAST({text} AS {ty})")


class Table:
    """A table resource with rows. Its first column must tell them apart."""

    def __init__(self, resource, rows=()):
        self.name = "{projectId}.{datasetId}.{tableId}".format(**resource["tableReference"])
        columns = resource["schema"]["fields"]
        if "field" not in resource.get("timePartitioning", {"field": None}):
            columns = [*columns, {"name": "_PARTITIONTIME", "type": "TIMESTAMP"}]
        # The row of NULLs gives the columns their types when there is no other.
        selects = ["SELECT " + ", ".join(expression(column, row.get(column["name"])) for column in columns) for row in [*rows] or [{}]]
        request = service.EvaluateQueryRequest(sql=" UNION ALL ".join(selects), **context())
        reply = ask("EvaluateQuery", request, service.EvaluateQueryResponse)
        self.rows = {str(row.cell[0]): list(row.cell) for row in reply.content.table_data.row if rows}
        self.declaration = simple_table_pb2.SimpleTableProto(name=self.name)
        for column, typed in zip(columns, reply.prepared.columns, strict=True):
            is_pseudo = column["name"] == "_PARTITIONTIME"
            self.declaration.column.add(name=column["name"], type=typed.type, is_writable_column=True, is_pseudo_column=is_pseudo)

    def modify(self, sql, *others, zone):
        """Runs an INSERT or an UPDATE, and gives the number of rows that it wrote."""
        request = service.EvaluateModifyRequest(sql=sql, **context([self, *others], zone))
        for table in (self, *others):
            data = request.table_content[table.name].table_data
            data.SetInParent()
            for cells in table.rows.values():
                data.row.add(cell=cells)
        written = ask("EvaluateModify", request, service.EvaluateModifyResponse).content
        self.rows |= {str(row.cell[0]): list(row.cell) for row in written}
        return len(written)
